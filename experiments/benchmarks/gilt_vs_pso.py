"""GILT-PSO, PSO and backpropagation at the paper's budget, over its five layouts."""

import argparse

from neuroevo_experiments import Study

LAYOUTS = ([3], [20], [30, 20], [50, 30], [40, 40, 30])
PARTICLES, GENERATIONS, EPOCHS = 15, 17, 2

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seeds", type=int, default=10)
parser.add_argument("--first-seed", type=int, default=0)
parser.add_argument("--strategies", nargs="+", default=["pso", "gilt-pso", "backprop"])
arguments = parser.parse_args()

tasks = [
    {"data": data, "hidden": h, "budget": PARTICLES * GENERATIONS * EPOCHS * (len(h) + 1)}
    for data in ("iris", "wine", "breast-cancer")
    for h in LAYOUTS
]
strategies = {name: name for name in arguments.strategies}
study = Study(
    seeds=arguments.seeds, first_seed=arguments.first_seed, task=tasks, strategy=strategies
)
runs = study.run(progress=True).runs
means = runs.groupby("strategy", sort=False)[["train_loss", "test_score"]].mean()
means["loss_ratio"] = means["train_loss"] / means["train_loss"].iloc[0]
print(means.round(4))
