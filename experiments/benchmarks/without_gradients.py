"""Three Gymnasium tasks and Digits, over seeds 0 to 9. It takes about five minutes."""

import numpy as np
from joblib import Parallel, delayed

from neuroevo import Control, Network, evolve
from neuroevo_experiments import load_split
from neuroevo_strategies import CMAES, OpenAIES

# For each: hidden layers, the optimizer, episodes in an evaluation, and the budget.
GAMES = {
    "CartPole-v1": ([], CMAES(sigma=1.0), 1, 1000),
    "Acrobot-v1": ([], CMAES(16, sigma=0.5), 1, 3000),
    "Pendulum-v1": ([8], CMAES(24, sigma=0.5), 3, 3300),
}


def play(env, seed):
    hidden, optimizer, episodes, budget = GAMES[env]
    problem = Control(env, episodes=episodes)
    network = Network([problem.inputs, *hidden, problem.outputs])
    result = evolve(optimizer, network, problem, budget, seed)
    return problem.score(result.network), result.counts["episodes"]


def digits(seed):
    data = load_split("digits", seed)
    problem = data.problem("log_loss", batch_size=256)
    optimizer = OpenAIES(64, learning_rate=0.01, decay=0.1)
    result = evolve(optimizer, Network([64, 32, 10]), problem, 150_000, seed)
    return problem.score(result.network, data.X_test, data.y_test), result.seconds


if __name__ == "__main__":
    scores, seconds = np.transpose([digits(seed) for seed in range(10)])
    print(f"Digits: median {np.median(scores):.3f} of {np.sort(scores).round(3)}")
    print(f"        {np.median(seconds):.1f} s a run", flush=True)
    for env in GAMES:
        scores, episodes = np.transpose(Parallel(-1)(delayed(play)(env, k) for k in range(10)))
        print(f"{env}: median {np.median(scores):.0f} of {np.sort(scores).round()}")
        print(f"        {episodes.max():,.0f} episodes", flush=True)
