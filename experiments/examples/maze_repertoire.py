"""MAP-Elites finds a way to most places of a maze, while a GA stays in a dead end."""

import matplotlib.pyplot as plt

from neuroevo import Maze, Network, evolve
from neuroevo_experiments import plot_archive
from neuroevo_strategies import GA, Keep, MAPElites

maze, grid = Maze(), {"x": (0, 100, 20), "y": (0, 100, 20)}
searches = {"GA": Keep(GA(100), grid=grid), "MAP-Elites": MAPElites(grid)}

_, axes = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
for ax, (name, search) in zip(axes, searches.items(), strict=True):
    result = evolve(search, Network([7, 6, 2]), maze, budget=100_000, seed=0)
    plot_archive(result.archive, ax, losses=(0, 110))
    maze.draw_map(ax)
    ax.set_title(f"{name}: {result.loss:.0f} from the goal")

corner = result.archive.nearest(x=100, y=0)  # Any member is a policy of its own.
maze.policy(corner.network).export("to_the_corner.c", "c")
plt.savefig("maze_repertoire.png")
