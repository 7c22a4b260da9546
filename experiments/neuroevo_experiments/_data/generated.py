"""Benchmarks that are defined by a rule."""

import itertools

import numpy as np

from neuroevo_experiments._data.dataset import Dataset


def tc() -> Dataset:
    """Make every T (16) and C (24) of five pixels on a 4 x 4 grid.

    The test rows are the same as the training rows.
    """
    shapes = {"T": [[1, 1, 1], [0, 1, 0], [0, 1, 0]], "C": [[1, 1], [1, 0], [1, 1]]}
    images, labels = [], []
    for (label, pixels), turns in itertools.product(shapes.items(), range(4)):
        shape = np.rot90(pixels, turns)
        spare_rows, spare_columns = 4 - np.array(shape.shape)
        for top, left in np.ndindex(spare_rows + 1, spare_columns + 1):
            margins = ((top, spare_rows - top), (left, spare_columns - left))
            images.append(np.pad(shape, margins).ravel())
            labels.append(label)
    names = tuple(f"row {row + 1}, column {column + 1}" for row, column in np.ndindex(4, 4))
    rows = np.arange(len(labels))
    return Dataset(np.array(images, dtype=float), np.array(labels), names, parts=(rows, rows))


def spirals() -> Dataset:
    """Make two spirals of three turns: 194 training points, and 576 test points between them."""
    quarters = np.arange(4 * 96 + 1)
    radius, angle = 6.5 * (104 - quarters / 4) / 104, quarters / 4 * np.pi / 16
    arm = np.column_stack([radius * np.sin(angle), radius * np.cos(angle)])
    between = np.tile(quarters % 4 > 0, 2)
    parts = np.flatnonzero(~between), np.flatnonzero(between)
    X, y = np.vstack([arm, -arm]), np.repeat([1, -1], len(arm))
    return Dataset(X, y, ("x", "y"), parts=parts, class_names=("second spiral", "first spiral"))


def monks_1() -> Dataset:
    """Make MONK's first problem: head and body have the same shape, or the jacket is red.

    The test rows are all 432 robots, one-hot. The 124 training rows are a fixed draw of our own.
    """
    values = {
        "head": ("round", "square", "octagon"),
        "body": ("round", "square", "octagon"),
        "smiling": ("yes", "no"),
        "holding": ("sword", "balloon", "flag"),
        "jacket": ("red", "yellow", "green", "blue"),
        "tie": ("yes", "no"),
    }
    robots = [dict(zip(values, row, strict=True)) for row in itertools.product(*values.values())]
    columns = [(name, value) for name in values for value in values[name]]
    X = np.array([[robot[name] == value for name, value in columns] for robot in robots], float)
    y = np.array([robot["head"] == robot["body"] or robot["jacket"] == "red" for robot in robots])
    parts = np.sort(np.random.default_rng(1).permutation(432)[:124]), np.arange(432)
    names, classes = tuple(map(" = ".join, columns)), ("breaks the rule", "fits the rule")
    return Dataset(X, y.astype(int), names, parts=parts, class_names=classes)
