"""A CNN learns Digits without gradients, whole and by layer. The report goes to out/digits."""

import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import nn

from neuroevo import Classification
from neuroevo.torch import TorchNetwork
from neuroevo_experiments import Setting, Study


def cnn():
    return nn.Sequential(
        *(nn.Conv2d(1, 8, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(8, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(64, 10)),
    )


def digits(seed):
    X, y = load_digits(return_X_y=True)
    train, test, y_train, y_test = train_test_split(
        X.reshape(-1, 1, 8, 8), y, stratify=y, random_state=seed
    )
    train, test = ((part - train.mean()) / train.std() for part in (train, test))
    problem = Classification(train, y_train, "log_loss", batch_size=64)
    torch.manual_seed(seed)  # A run starts from the module's own weights.
    return Setting(
        TorchNetwork(cnn()),
        problem,
        test=lambda best: problem.score(best, test, y_test),
        score_name="accuracy",
    )


es = {"kind": "openai-es", "population": 64, "sigma": 0.05, "learning_rate": 0.015}
settings = {
    "task": [{"problem": digits}],
    "strategy": {"whole": es, "by layer": {"kind": "layered", "optimizer": es}},
    "curves": [{"x": "seconds"}],  # A later layer is cheaper to score.
}

if __name__ == "__main__":
    results = Study(seeds=6, budget=40_000, **settings).run("out/digits", jobs=2, progress=True)
    print(results.runs.groupby("strategy")[["train_loss", "test_score", "seconds"]].median())
    print(*results.verdict.headline, "See out/digits/report.html.")
