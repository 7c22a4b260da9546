"""Reading the table that a command line names."""

import argparse
import dataclasses
from collections.abc import Collection

from neuroevo.models import Notation
from neuroevo_experiments._tables.options import ReadOptions
from neuroevo_experiments._tables.table import Table


def table_at(
    path: str,
    arguments: argparse.Namespace,
    expected: Collection[str],
    *,
    every_row: bool = False,
    usual: Notation | None = None,
) -> Table:
    """Read a table as the command's flags say. The other arguments are those of `Table`."""
    given = {x.name: getattr(arguments, x.name) for x in dataclasses.fields(ReadOptions)}
    return Table(path, ReadOptions(**given), expected, every_row=every_row, usual=usual)
