"""One step of a small graph on Python floats, where NumPy's cost for each call would dominate."""

import math
from collections.abc import Callable
from typing import Any

from neuroevo.networks.activations import ACTIVATIONS
from neuroevo.networks.links import Links
from neuroevo.networks.scaling import Scaling

_FUNCTIONS = [forms.scalar for forms in ACTIVATIONS.values()]
# Writing a function costs about as much as it saves in so many calls, whatever the graph's size.
_CALLS_BEFORE_WRITING = 150
# Python's compiler recurses once for each term of a sum.
_MOST_TERMS = 50

_Advance = Callable[[list[float], list[float] | None], tuple[list[float], list[float]]]


class ScalarStep:
    """Steps one graph on one row.

    It first loops over the links, which needs almost no preparation. Once the graph has been called
    often, it writes the same sums as a Python function without loops. Both ways add in the order of
    the links, as `kernels/stepping.py` does, so all three give the same bits.
    """

    def __init__(self, links: Links, scaling: Scaling | None) -> None:
        pairs = list(zip(links.sources.tolist(), links.weights.tolist(), strict=True))
        starts, codes = links.starts.tolist(), links.activations.tolist()
        self._units = [
            (unit, _FUNCTIONS[codes[unit]], pairs[starts[unit] : starts[unit + 1]])
            for unit in range(links.n_inputs, len(codes))
        ]
        self._remembered: list[int] = links.remembered.tolist()
        self._outputs = slice(len(codes) - links.n_outputs, len(codes))
        self._units_and_bias = [0.0] * len(self._units) + [1.0]
        self._no_memory = [0.0] * len(self._remembered)
        self._scaling = scaling and list(zip(scaling.mean, scaling.gain.tolist(), strict=True))
        self._n_inputs, self._softmax, self._calls = links.n_inputs, links.softmax, 0

    def advance(
        self, row: list[float], memory: list[float] | None
    ) -> tuple[list[float], list[float]]:
        """Return the outputs and the next memory. The row is overwritten."""
        self._calls += 1
        if self._calls == _CALLS_BEFORE_WRITING:
            self.advance = self._written()  # type: ignore[method-assign, assignment]
        values = row
        if self._scaling:
            values = [(x - mean) * gain for x, (mean, gain) in zip(row, self._scaling, strict=True)]
        values += self._units_and_bias
        values += memory or self._no_memory
        for unit, function, links in self._units:
            total = 0.0
            for source, weight in links:
                total += weight * values[source]
            values[unit] = function(total)
        outputs, held = values[self._outputs], []
        for unit in self._remembered:
            held.append(values[unit])
        return _softmax(outputs) if self._softmax else outputs, held

    def _written(self) -> _Advance:
        """Return `advance` for this graph alone. Only numbers get into the function's source."""
        bias = self._outputs.stop
        names = [f"v{k}" for k in range(bias + 1 + len(self._remembered))]
        scope: dict[str, Any] = {"inf": math.inf, "nan": math.nan, "softmax": _softmax}
        lines = [f"[{', '.join(names[: self._n_inputs])}] = row"]
        if self._remembered:
            lines.append(f"[{', '.join(names[bias + 1 :])}] = memory or {tuple(self._no_memory)}")
        for k, (mean, gain) in enumerate(self._scaling or ()):
            lines.append(f"v{k} = (v{k} - {mean!r}) * {gain!r}")
        for unit, function, links in self._units:
            terms = ["0.0", *(repr(w) if k == bias else f"{w!r} * v{k}" for k, w in links)]
            while len(terms) > _MOST_TERMS:
                lines.append(f"total = {' + '.join(terms[:_MOST_TERMS])}")
                terms[:_MOST_TERMS] = ["total"]
            scope[f"f{unit}"] = function
            lines.append(f"v{unit} = f{unit}({' + '.join(terms)})")
        outputs = f"[{', '.join(names[self._outputs])}]"
        held = f"[{', '.join(names[unit] for unit in self._remembered)}]"
        lines.append(f"return {f'softmax({outputs})' if self._softmax else outputs}, {held}")
        exec("\n    ".join(["def advance(row, memory):", *lines]), scope)
        written: _Advance = scope.pop("advance")
        return written


def _softmax(sums: list[float]) -> list[float]:
    peak, powers, total = max(sums), [], 0.0
    for value in sums:
        powers.append(power := math.exp(value - peak))
        total += power
    return [power / total for power in powers]
