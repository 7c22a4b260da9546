"""What a `Control` held in release 0.1, which the digest of some of its subclasses reads."""

import queue
from collections.abc import Sequence
from typing import Any


class Environments:
    """A stand-in with the name and the attributes of that release's class."""

    def __init__(self, present: Any, sizes: tuple[int, int]) -> None:
        from gymnasium.spaces import Box, Discrete

        self._idle: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._source, self._options = present._source, present._options
        self._seen, self._acted = present.observation_space, present.action_space
        self._discrete, self._boxed = isinstance(self._acted, Discrete), isinstance(self._seen, Box)
        self.bounded = isinstance(self._acted, Box) and self._acted.is_bounded()
        self.max_steps, self.sizes = present.max_steps, sizes


def former_attributes(present: Any, sizes: tuple[int, int], seeds: Sequence[int]) -> dict[str, Any]:
    return {"_environments": Environments(present, sizes), "_seeds": list(seeds)}
