"""A task that only a network with memory can learn."""

import numpy as np
from numpy.random import Generator

from neuroevo import Floats, Indices, Sequences, checks
from neuroevo_experiments._tasks.games import network_of
from neuroevo_experiments._tasks.setting import Setting


def delayed_recall(seed: int, delay: int = 20, hidden: int = 4, recurrent: bool = True) -> Setting:
    """Make the task of recalling a sequence's first sign at its end, which needs memory.

    One input has the sign and then zeros, and the other has standard normal noise throughout.

    Args:
        seed: The seed that draws the sequences.
        delay: The most steps that follow the sign. The fewest are half as many.
        hidden: The number of hidden units.
        recurrent: Whether the network is an Elman network. If False, it has no memory.

    Returns:
        A `Setting` with 200 sequences to train on, and 1,000 each to test and to validate. The
        score is the accuracy, which is 0.5 by chance.

    >>> setting = delayed_recall(seed=0)
    >>> setting.network
    <Graph 2-4-2 recurrent, 32 links, output=None>
    """
    delay = checks.integer("delay", delay, at_least=1, at_most=1000)
    rng = np.random.default_rng(seed)
    train, test, validation = (_examples(rng, count, delay) for count in (200, 1000, 1000))
    problem = Sequences(*train, "log_loss")
    return Setting(
        network_of([2, hidden, 2], checks.flag("recurrent", recurrent)),
        problem,
        lambda network: problem.score(network, *test),
        lambda network: problem.score(network, *validation),
        score_name="accuracy",
        input_names=("sign", "noise"),
        output_names=("minus", "plus"),
    )


def _examples(rng: Generator, count: int, delay: int) -> tuple[list[Floats], Indices]:
    labels, sequences = np.arange(count) % 2, list[Floats]()
    for label, wait in zip(labels, rng.integers((delay + 1) // 2, delay + 1, count), strict=True):
        sequences.append(np.column_stack([np.zeros(wait + 1), rng.normal(size=wait + 1)]))
        sequences[-1][0, 0] = 2 * label - 1
    return sequences, labels
