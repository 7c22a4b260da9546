"""A simulation of your own: a cart that cannot sense its speed learns to stop at a mark."""

import matplotlib.pyplot as plt

from neuroevo import Network, Recurrent, Simulation, evolve


def reset(rng):
    return rng.uniform(-1, 1), 0.0


def step(state, force):
    x, speed = state
    speed += 0.1 * force
    return (x + 0.1 * speed, speed), -abs(x), False


def observe(state):
    return (state[0],)


cart = Simulation(reset, step, observe=observe, actions=(-1, 1), max_steps=100, episodes=8)
for label, kind in (("Without memory", Network), ("With memory", Recurrent)):
    result = evolve("pgpe", kind([1, 5, 1], bias=False), cart, 10_000, seed=0)
    print(f"{label}: a mean return of {cart.score(result.network):.1f}")
    policy, states = cart.policy(result.network), [(0.8, 0.0)]
    for _ in range(100):
        states.append(step(states[-1], policy(observe(states[-1])))[0])
    plt.plot([x for x, _ in states], label=label)

plt.gca().set(xlabel="Step", ylabel="Distance from the mark")
plt.legend()
plt.savefig("cart_with_memory.png")
