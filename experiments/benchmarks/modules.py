"""PyTorch modules on one core: speed against EvoTorch, a layer's cost, accuracy and memory.

`modules.py speed layers` runs only those parts. `--device cuda` moves both libraries there.
`modules.py gpu --device cuda` compares a GPU with the same machine's CPU.
"""

import argparse
import copy
import functools
import logging
import resource
import runpy
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import psutil
import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.nn.functional import cross_entropy
from workloads import race, ratio

POPULATION, BATCH = 64, 128
SPEED, SIGMA, SIGMA_RATE, MOMENTUM = 0.1, 0.05, 0.1, 0.9
EXAMPLE = Path(__file__).parents[1] / "examples/torch_digits.py"


def mlp():
    return nn.Sequential(nn.Linear(64, 32), nn.Tanh(), nn.Linear(32, 10))


def cnn():
    return runpy.run_path(EXAMPLE)["cnn"]()


def wide_cnn():
    convolutions = [nn.Conv2d(*sizes, 3, padding=1) for sizes in ((3, 32), (32, 64), (64, 64))]
    body = (x for layer in convolutions for x in (layer, nn.ReLU(), nn.MaxPool2d(2)))
    return nn.Sequential(*body, nn.Flatten(), nn.Linear(1024, 10))


def digits(shape, device):
    X, y = load_digits(return_X_y=True)
    return torch.tensor(X / 16, device=device).float().view(-1, *shape), torch.tensor(y).to(device)


def noise(device):
    """Random images of 32 by 32 pixels for the wide CNN, which is only timed."""
    return torch.randn(512, 3, 32, 32, device=device), torch.arange(512, device=device) % 10


def ours(module, X, y, generations, **options):
    """Each contender is a function from a seed to the weights that a whole run ends with."""
    from neuroevo import Classification, evolve
    from neuroevo.torch import TorchNetwork
    from neuroevo_strategies import PGPE

    def run(seed):
        search = PGPE(
            POPULATION, max_speed=SPEED, sigma=SIGMA, sigma_rate=SIGMA_RATE, momentum=MOMENTUM
        )
        problem = Classification(X, y, "log_loss", batch_size=BATCH, **options)
        # It also scores its centre in each generation, and all the rows at the end.
        budget = (POPULATION + 1) * generations + 1
        return evolve(search, TorchNetwork(module), problem, budget, seed).network.weights

    return run


def theirs(module, X, y, generations):
    """EvoTorch's class for data, which loops; and its two ways to vectorise a loss by hand."""
    import evotorch
    from evotorch.algorithms import PGPE, functional
    from evotorch.neuroevolution import SupervisedNE
    from evotorch.neuroevolution.net import make_functional_module

    logging.getLogger("evotorch").setLevel(logging.ERROR)
    start = nn.utils.parameters_to_vector(module.parameters()).detach()
    call = make_functional_module(module)
    options = {"center_init": start, "stdev_init": SIGMA, "stdev_learning_rate": SIGMA_RATE}
    options |= {"center_learning_rate": SPEED / 2}
    options |= {"optimizer": "clipup", "optimizer_config": {"momentum": MOMENTUM}}

    @torch.no_grad()
    def losses(population):
        rows = torch.randperm(len(X), device=X.device)[:BATCH]
        inputs, labels = X[rows], y[rows]
        return torch.vmap(lambda genes: cross_entropy(call(genes, inputs), labels))(population)

    def searched(problem):
        search = PGPE(problem, popsize=POPULATION, **options)
        search.run(generations)
        return search.status["center"].clone().cpu()  # This waits for a GPU to finish.

    def supervised(seed):
        torch.manual_seed(seed)
        data = torch.utils.data.TensorDataset(X.cpu(), y.cpu())
        own, loss = copy.deepcopy(module), nn.CrossEntropyLoss()  # It writes to the module.
        return searched(SupervisedNE(data, own, loss, minibatch_size=BATCH, device=X.device))

    def vectorized(seed):
        torch.manual_seed(seed)
        shape = {"solution_length": len(start), "initial_bounds": (-1, 1), "device": X.device}
        return searched(evotorch.Problem("min", losses, vectorized=True, **shape))

    def by_functions(seed):
        torch.manual_seed(seed)
        state = functional.pgpe(objective_sense="min", **options)
        for _ in range(generations):
            population = functional.pgpe_ask(state, popsize=POPULATION)
            state = functional.pgpe_tell(state, population, losses(population))
        return state.optimizer_state.center.cpu()

    return {
        "EvoTorch, SupervisedNE": supervised,
        "EvoTorch, Problem(vectorized=True) with vmap": vectorized,
        "EvoTorch, functional PGPE with vmap": by_functions,
    }


def loss_at(module, weights, X, y):
    loaded, genes = copy.deepcopy(module), torch.tensor(weights.tolist(), device=X.device)
    nn.utils.vector_to_parameters(genes, loaded.parameters())
    return cross_entropy(loaded(X), y).item()


def speed(device):
    print("| module | library | evaluations a second | neuroevo's lead | loss |")
    cases = [("MLP", mlp, digits((64,), device), 150), ("CNN", cnn, digits((1, 8, 8), device), 50)]
    if device != "cpu":
        torch.backends.cudnn.allow_tf32 = False  # Both libraries then compute in true float32.
        cases.append(("wide CNN", wide_cnn, noise(device), 30))
    for name, make, (X, y), generations in cases:
        torch.manual_seed(0)
        module = make().to(device)
        runs = {"neuroevo": ours(module, X, y, generations), **theirs(module, X, y, generations)}
        if name == "MLP" and device == "cpu":
            runs["neuroevo, compiled=False"] = ours(module, X, y, generations, compiled=False)
        seconds, weights = race(runs, repeats=7)
        for label, own in seconds.items():
            rate = POPULATION * generations / statistics.median(own)
            lead = "" if label == "neuroevo" else ratio(own, seconds["neuroevo"])
            loss = statistics.median(loss_at(module, x, X, y) for x in weights[label])
            print(f"| {name} | {label} | {rate:,.0f} | {lead} | {loss:.2f} |", flush=True)


class Opaque(nn.Module):
    """Any module that is no Sequential."""

    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, x):
        return self.inner(x)


def layers(device):
    """Whole runs, and one generation's scoring on a fresh minibatch as `Layered` does it."""
    from neuroevo import Classification
    from neuroevo.torch import TorchNetwork

    (X, y), generations = digits((1, 8, 8), device), 100
    whole, last = cnn().to(device), cnn().to(device)
    last[:-1].requires_grad_(False)
    modules = {"all genes": whole, "last layer": last, "last layer, no Sequential": Opaque(last)}
    network, problem = TorchNetwork(whole), Classification(X, y, "log_loss", batch_size=BATCH)

    def scoring(block):
        def run(seed):
            rng = np.random.default_rng(seed)
            genes = rng.normal(0, 0.1, (POPULATION, len(block))).astype(np.float32)
            for _ in range(generations):
                problem.sample(rng).scorer(network, block)(genes)

        return run

    blocks = {f"layer {k}": block for k, block in enumerate(network.genes_by_layer(), 1)}
    blocks = {"all genes": np.arange(network.n_genes), **blocks}
    print("| timed | what evolves | evaluations a second | against all genes |")
    for timed, runs in (
        ("whole runs", {name: ours(x, X, y, generations) for name, x in modules.items()}),
        ("scoring", {name: scoring(block) for name, block in blocks.items()}),
    ):
        seconds, _ = race(runs, repeats=7)
        for label, own in seconds.items():
            rate = POPULATION * generations / statistics.median(own)
            print(f"| {timed} | {label} | {rate:,.0f} | {ratio(seconds['all genes'], own)} |")


def gpu(device):
    """Whole PGPE runs of two seconds, on the device and on the CPU."""
    from neuroevo import Classification, evolve
    from neuroevo.torch import TorchNetwork
    from neuroevo_strategies import PGPE

    def rate(module, data, place, jobs, seed):
        problem = Classification(*data, "log_loss", batch_size=BATCH, n_jobs=jobs)
        result = evolve(
            PGPE(POPULATION), TorchNetwork(module, place), problem, None, seed, max_seconds=2
        )
        return result.evaluations / result.seconds

    torch.manual_seed(0)
    places = {"one core": ("cpu", 1), "all cores": ("cpu", -1), "GPU": (device, 1)}
    print("| module | genes | GPU evaluations a second | against one core | against all cores |")
    for name, module, data in (
        ("MLP", mlp(), digits((64,), "cpu")),
        ("CNN", cnn(), digits((1, 8, 8), "cpu")),
        ("wide CNN", wide_cnn(), noise("cpu")),
    ):
        runs = {label: functools.partial(rate, module, data, *x) for label, x in places.items()}
        _, rates = race(runs, repeats=5)
        leads = " | ".join(ratio(rates["GPU"], rates[label]) for label in ("one core", "all cores"))
        genes = sum(x.numel() for x in module.parameters())
        print(
            f"| {name} | {genes:,} | {statistics.median(rates['GPU']):,.0f} | {leads} |", flush=True
        )


def accuracy(device):
    from neuroevo import evolve
    from neuroevo.torch import TorchNetwork
    from neuroevo_strategies import OpenAIES

    search, scores = OpenAIES(64, sigma=0.1, learning_rate=0.01, decay=0.1, annealing=0.9997), []
    for seed in range(5):
        setting = runpy.run_path(EXAMPLE)["digits"](seed)
        network = TorchNetwork(setting.network.module(), device)
        result = evolve(search, network, setting.problem, seed=seed, max_seconds=119.5)
        scores.append(setting.test(result.network))
        spent = f"{result.evaluations:,} evaluations in {result.seconds:.1f} s"
        print(f"Split {seed}: test accuracy {scores[-1]:.4f} after {spent}", flush=True)
    print(f"Median {statistics.median(scores):.4f}, mean {statistics.mean(scores):.4f}")


def memory(device):
    """Each case has a process, whose growth counts from before neuroevo is imported."""
    for case in ("last", "last, no Sequential", "first"):
        subprocess.run([sys.executable, __file__, "--memory-of", case], check=True)


def memory_of(case):
    """20,000,000 frozen parameters and 1,000 evolving ones, on 512 rows."""
    frozen = [nn.Linear(*sizes, bias=False) for sizes in ((100, 4000), (4000, 4781), (4781, 100))]
    body = nn.Sequential(*(x for layer in frozen for x in (layer, nn.ReLU()))).requires_grad_(False)
    if case == "first":
        module = nn.Sequential(nn.Linear(10, 100, bias=False), body, nn.AvgPool1d(10))
    else:
        module = nn.Sequential(body, nn.Linear(100, 10, bias=False))
    X, y = torch.randn(512, 10 if case == "first" else 100), np.arange(512) % 10
    module(X[:2])
    before = psutil.Process().memory_info().rss

    from neuroevo import Classification, evolve
    from neuroevo.torch import TorchNetwork
    from neuroevo_strategies import PGPE

    network = TorchNetwork(Opaque(module) if "Sequential" in case else module)
    problem = Classification(X, y, "log_loss", batch_size=BATCH)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run.npz")
        evolve(PGPE(256), network, problem, 1000, 0, checkpoint=path).network.module()(X[:2])
        size = path.stat().st_size
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    held = sum(x.numel() for x in body.parameters())
    print(
        f"{held:,} frozen, {network.n_genes:,} evolving ({case}): {(peak - before) / 1e6:.0f} MB "
        f"beyond the module, and a checkpoint of {size / 1e6:.2f} MB"
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (memory, speed, layers, accuracy, gpu)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts)[:-1], help=", ".join(parts))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--memory-of", help=argparse.SUPPRESS)
    flags = parser.parse_args()
    torch.set_num_threads(1)
    if flags.memory_of:
        memory_of(flags.memory_of)
    else:
        for name in flags.parts:
            parts[name](flags.device)
            print()
