"""The files that a command line names."""

import argparse
import dataclasses
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from neuroevo import Model, load
from neuroevo_experiments._tables.options import ReadOptions

if TYPE_CHECKING:
    from neuroevo_experiments._tables.table import Table


def table_at(path: str, arguments: argparse.Namespace, expected: Collection[str]) -> "Table":
    from neuroevo_experiments._tables.table import Table

    given = {
        field.name: getattr(arguments, field.name) for field in dataclasses.fields(ReadOptions)
    }
    return Table(path, ReadOptions(**given), expected)


def model_file(path: str) -> Path:
    return Path(path, "model.npz") if Path(path).is_dir() else Path(path)


def model_at(path: str) -> Model:
    return load(model_file(path))
