"""The files that a command line names."""

import argparse
import dataclasses
from collections.abc import Collection
from typing import TYPE_CHECKING

from neuroevo_experiments._tables.options import ReadOptions

if TYPE_CHECKING:
    from neuroevo.models import Notation
    from neuroevo_experiments._tables.table import Table


def table_at(
    path: str,
    arguments: argparse.Namespace,
    expected: Collection[str],
    *,
    every_row: bool = False,
    usual: "Notation | None" = None,
) -> "Table":
    from neuroevo_experiments._tables.table import Table

    given = {
        field.name: getattr(arguments, field.name) for field in dataclasses.fields(ReadOptions)
    }
    return Table(path, ReadOptions(**given), expected, every_row=every_row, usual=usual)
