"""A CartPole policy whose weights are -1, 0 or 1 times a scale, as C without floating point."""

import matplotlib.pyplot as plt

from neuroevo import Control, Network, evolve
from neuroevo_experiments import plot_network

pole = Control("CartPole-v1", episodes=2, max_steps=200)
result = evolve("cma-es", Network([4, 4, 2], bits=2), pole, 2000, seed=0, target_loss=-195)
print(f"A mean return of {pole.score(result.network, 10):.0f} of 200 in new episodes")
pole.policy(result.network).export("pole.c", "c", name="pole")

sensed = ["Position", "Speed", "Angle", "Spin"]
plot_network(result.network, input_names=sensed, output_names=["Left", "Right"])
plt.savefig("pole_in_whole_numbers.png")
