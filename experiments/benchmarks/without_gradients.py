"""Digits without gradients, over seeds 0 to 9. It takes about two minutes."""

import numpy as np

from neuroevo import Network, evolve
from neuroevo_experiments import load_split
from neuroevo_strategies import OpenAIES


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
