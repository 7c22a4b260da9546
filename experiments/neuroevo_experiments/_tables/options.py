"""What a user can say about how to read a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

from neuroevo import checks


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table. Each field is a command's flag, and a key of a study's task."""

    sep: str | None = None
    decimal: str | None = None
    skip_rows: int = 0
    header: bool | None = None
    encoding: str = "utf-8"
    missing: Sequence[str] = ()
    sheet: str | None = None

    def __post_init__(self) -> None:
        checks.integer("--skip-rows", self.skip_rows, at_least=0)
        if self.decimal is not None:
            checks.choice("--decimal", self.decimal, (".", ","))

    @classmethod
    def among(cls, settings: Mapping[str, Any]) -> Self:
        """Pick the options out of a command's flags or a task's keys."""
        return cls(**{x.name: settings[x.name] for x in fields(cls)})
