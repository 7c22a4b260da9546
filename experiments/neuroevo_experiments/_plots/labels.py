"""Users' text, and the names of columns, as a figure shows them."""

import re
from collections import Counter
from collections.abc import Iterable

from neuroevo_experiments._words import grouped

_WORDS = {
    "loss": "Training loss",
    "train_loss": "Training loss",
    "return": "Training return",
    "evaluations": "Evaluations",
    "seconds": "Seconds",
    "rows": "Rows read",
    "steps": "Steps",
    "weights": "Links",
    "hidden_units": "Hidden units",
    "species": "Species",
    "test_score": "Test score",
    "validation_score": "Validation score",
    "hypervolume": "Hypervolume",
    "qd_score": "QD score",
    "estimated_hypervolume": "Estimated hypervolume",
    "estimated_qd_score": "Estimated QD score",
    "estimated_coverage": "Estimated coverage",
}


def plain(text: str) -> str:
    """Escape a user's text, so that matplotlib shows it as it was typed."""
    printable = "".join(x if x.isprintable() or x == "\n" else " " for x in text)
    return printable.replace("$", r"\$")


def shortened(labels: Iterable[str], length: int = 32) -> list[str]:
    """Escape labels and cut long ones in the middle, keeping the words that tell them apart.

    >>> shortened([f"Swarm cognitive=1.5 inertia={x} social=1.5" for x in (0.5, 0.7)], 24)
    ['Swarm … inertia=0.5 …', 'Swarm … inertia=0.7 …']
    """
    whole = [" ".join(label.split()) for label in labels]
    families = grouped(sorted(set(whole)), lambda label: re.split("[ =]", label)[0])
    short = {}
    for family in families.values():
        shared = set.intersection(*(set(label.split()[1:]) for label in family))
        for label in family:
            short[label] = _cut(label, length) if len(family) == 1 else _gist(label, shared, length)
    counts = Counter(short.values())
    for number, (label, text) in enumerate(list(short.items()), 1):
        if counts[text] > 1:
            short[label] = f"{text} ({number})"
    return [plain(short[label]) for label in whole]


def _gist(label: str, shared: set[str], length: int) -> str:
    """Shorten a label by dropping the words that its family shares, and then by cutting names."""
    if len(label) > length:
        label = re.sub("…( …)+", "…", " ".join("…" if x in shared else x for x in label.split()))
    if len(label) > length:
        label = re.sub(r"(?:\w+\.)*(\w{3})\w{2,}=", r"\1.=", label).removesuffix(" …")
    return _cut(label, length * 3 // 2)


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length // 2 - 1]}…{text[-length // 2 :]}"


def column_words(column: str) -> str:
    """Return the words for a column of the runs or of a history. A user's column keeps its name."""
    return _WORDS.get(column, column)


def in_words(column: str) -> str:
    """Return the label of an axis that shows this column, cut short and escaped."""
    return plain(_cut(column_words(column), 40))


def measure_words(name: str) -> str:
    """Return the label of an axis that shows a measure. A user's measure keeps its name."""
    return name.capitalize() if name in ("loss", "links") else plain(_cut(name, 40))
