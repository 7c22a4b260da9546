"""Train a module by gradients, then evolve its last layer for F1, which has none."""

import matplotlib.pyplot as plt
import torch
from sklearn.datasets import make_classification
from sklearn.metrics import f1_score
from torch import nn

from neuroevo import Classification, evolve
from neuroevo.torch import TorchNetwork
from neuroevo_strategies import OpenAIES


def trained(X, y, class_weights=None):
    module = nn.Sequential(nn.Linear(10, 16), nn.ReLU(), nn.Linear(16, 3))
    descent = torch.optim.Adam(module.parameters(), 0.02)
    for _ in range(300):
        descent.zero_grad()
        nn.functional.cross_entropy(module(X), y, class_weights).backward()
        descent.step()
    return module


def f1_scores(seed):
    """On test rows, of three classes that overlap, two of them rare."""
    X, y = make_classification(
        20_000,
        10,
        n_informative=5,
        n_classes=3,
        weights=[0.9, 0.07],
        class_sep=0.5,
        random_state=seed,
    )
    (X, X_test), (y, y_test) = torch.tensor(X).float().chunk(2), torch.tensor(y).chunk(2)
    torch.manual_seed(seed)
    module = trained(X, y)

    module[:-1].requires_grad_(False)  # What is frozen is computed once for the whole run.
    search = OpenAIES(32, sigma=0.05, learning_rate=0.01)
    result = evolve(search, TorchNetwork(module), Classification(X, y, "f1"), 4000, seed)

    modules = {
        "cross entropy": module,
        "weighted cross entropy": trained(X, y, 1 / y.bincount()),
        "cross entropy, then evolved": result.network.module(),
    }
    answers = {name: found(X_test).argmax(1) for name, found in modules.items()}
    return {name: f1_score(y_test, labels, average="macro") for name, labels in answers.items()}


if __name__ == "__main__":
    scores = f1_scores(seed=0)
    for name, score in scores.items():
        print(f"test F1 {score:.3f}  {name}")
    _, ax = plt.subplots(figsize=(6.4, 2), layout="constrained")
    ax.bar_label(ax.barh(list(scores), list(scores.values())), fmt="%.3f", padding=3)
    ax.set(xlabel="Test F1, the mean over classes", xlim=(0, 1))
    plt.savefig("torch_last_layer.png")
