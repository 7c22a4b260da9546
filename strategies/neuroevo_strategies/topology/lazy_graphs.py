"""A generation of graphs that are built only when they are read."""

from __future__ import annotations

import functools
from collections.abc import Sequence, Sized
from typing import Any

from neuroevo import Graph
from neuroevo.storage import stored


@stored("NEAT.population")
class LazyGraphs(Sequence[Graph]):
    """The graphs of `expression.graphs(genomes)`, which is called when one is first read."""

    def __init__(self, expression: Any, genomes: Sized) -> None:
        self._expression, self._genomes = expression, genomes

    @functools.cached_property
    def _graphs(self) -> Any:
        return self._expression.graphs(self._genomes)

    def __len__(self) -> int:
        return len(self._genomes)

    def __getitem__(self, index: Any) -> Any:
        return self._graphs[index]

    def __eq__(self, other: object) -> bool:
        return bool(self._graphs == other)

    def __getstate__(self) -> dict[str, Any]:
        return {"_expression": self._expression, "_genomes": self._genomes}

    def __repr__(self) -> str:
        return f"<{len(self)} Graphs>"
