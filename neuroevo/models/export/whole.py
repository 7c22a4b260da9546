"""A network with `bits` in C99 that has no floating point, no division and no library routine.

`networks/whole.py` and `networks/fixed_point.py` define the arithmetic. No expression here relies
on the width of an int, or shifts a negative number.
"""

import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from os import PathLike
from string import Template
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neuroevo.base.types import Floats, Indices
from neuroevo.checks import InputError
from neuroevo.models.export import c
from neuroevo.models.export.base import checked_name, title_of
from neuroevo.networks.activations import Activation
from neuroevo.networks.fixed_point import LARGEST_WHOLE, FixedPoint, InputScaler
from neuroevo.networks.network import Network
from neuroevo.networks.whole import LARGEST_UNIT, SCALE, UNIT, staircase, table_of, whole_weights
from neuroevo.storage.atomic import atomic_write

_HELPERS = """\
/* x / 2^n, rounded down. */
static inline int32_t ${name}_down(int32_t x, int n) { return x < 0 ? ~(~x >> n) : x >> n; }

static inline int32_t ${name}_within(int32_t x, int32_t most)
{
    return x > most ? most : x < -most ? -most : x;
}

/* x * m / 4096, rounded down, for m from 0 to 2^20. */
static inline int32_t ${name}_times(int32_t x, int32_t m)
{
    return ${name}_down(x, 12) * m + (int32_t)((uint32_t)(x & 4095) * (uint32_t)m >> 12);
}
"""
_NUMBERS = """\
    for (size_t k = 0; k < $count; k++) {
        int32_t s = ${name}_within(input[$columns], 1073741824) - $means;
        s = ${name}_times(${name}_within(s, 1048576), $gains);
        u[k] = (int16_t)${name}_within(${name}_down(s + 128, 8), 32767);
    }"""
_SUBTRACTED = """\
    for (size_t k = 0; k < $count; k++) {
        const int32_t s = ${name}_within(input[$columns], 1073741824) - $means;
        u[k] = (int16_t)${name}_within(s, 32767);
    }"""
_CATEGORIES = """\
    for (size_t k = 0; k < $count; k++)
        u[$first + k] = (int16_t)(input[$coded_columns] == $codes ? 256 : 0);"""
_DENSE = """\
    for (size_t k = 0, layer = 0, begin = 0, end = 0; k < $count; k++) {
        int32_t sum = 0;
        if (k == starts[layer]) { /* The unit begins a layer, which reads the units before it. */
            begin = $begin;
            end = $first + k;
            layer++;
        }
        for (size_t j = begin; j < end; j++) {
$weight
            sum += weight * u[j];
        }"""
_SPARSE = """\
    for (size_t k = 0, j = 0; k < $count; k++) {
        int32_t sum = 0;
        for (size_t end = j + $fan_ins; j < end; j++) {
$weight
            sum += weight * u[sources[j]];
        }"""
# A byte holds five digits of base 3 as a fraction of 256, so that multiplying reads them.
_THIRDS = """\
            if (!held) pool = *next++, held = 5;
            const int32_t weight = (int32_t)(pool * 3 >> 8) - 1;
            pool = pool * 3 & 255, held--;"""
_BITS = """\
            if (held < {bits}) pool |= (unsigned)*next++ << held, held += 8;
            const int32_t weight = (int32_t)(pool & {mask}) - {top};
            pool >>= {bits}, held -= {bits};"""
_UNIT = "        int32_t s = ${name}_times(sum, $scales) + $biases; /* In 256ths, rounded down. */"
_EXACT_SUM = """\
        s = ${name}_within(s, 524033) * 4096 + (int32_t)((uint32_t)sum * (uint32_t)$scales & 4095);
        s = ${name}_within(s, 2146435072); /* The whole sum, times 2^20. */"""
STORE = """\
        ((volatile int32_t *)$array)[$place] = s; /* Otherwise a compiler might call memset. */
    }"""
_ODD_TABLE = """\
s = ${name}_within(${name}_down(s, $shift), $half);
s = s < 0 ? -$table[~s] : $table[s < $half ? s : s - 1];"""
_TABLE = """\
s = ${name}_within(${name}_down(s, $shift), $half);
s = $table[(s < $half ? s : s - 1) + $half];"""
_CLAMPS = {
    "identity": "s = ${name}_within(s, 32767);",
    "relu": "s = s < 0 ? 0 : ${name}_within(s, 32767);",
}


class WholeExport(ABC):
    """The C file of a network with `bits`. A subclass adds its answers and its description.

    It holds only the units that affect the answer. It lists each weight's source if that takes
    fewer bytes than the zeros of whole layers would.

    Args:
        scaler: Standardises each of the function's inputs, of which categories make no use.
        columns, codes: For each input unit, the input that it reads, and the category that it
            detects, or -1 for a number.
        output: The outputs' function, which becomes a table; None for their sums.

    Attributes:
        tables: All the constants of the file.
        body: The statements that put each output, times 2**20, into the array `output`.
        multiplications, activations: The work of those statements.
    """

    def __init__(
        self,
        network: Network,
        scaler: InputScaler,
        columns: Indices,
        codes: Indices,
        output: Activation | None,
    ) -> None:
        self.network, self.tables = network, c.Tables()
        self._weights = levels, scales, biases = whole_weights(network, network.weights)
        is_read = np.arange(sum(network.sizes)) >= network.layers[-1].units.start
        for layer in reversed(network.layers):
            matrix = levels[layer.genes].reshape(layer.width, -1)
            is_read[layer.sources] |= matrix[is_read[layer.units], :-1].any(axis=0)
        inputs, units = np.split(np.flatnonzero(is_read), [is_read[: len(codes)].sum()])
        numbers, coded = inputs[codes[inputs] < 0], inputs[codes[inputs] >= 0]
        self.read, read = set(columns[inputs].tolist()), columns[numbers]
        n_hidden, order = len(units) - network.n_outputs, np.r_[numbers, coded, units]
        kept = max(1, len(inputs) + n_hidden)
        self.body = [
            f"    int16_t u[{kept}]; /* Inputs and hidden units. */",
            *(f"    u[{k}] = 0;" for k in range(kept) if kept <= 2),  # Otherwise GCC may warn.
            *([] if len(inputs) else ["    (void)input;"]),
        ]
        if len(numbers):
            scaling = {"means": scaler.means[read], "gains": scaler.gains[read]}
            code = _SUBTRACTED if scaler.only_subtracts else _NUMBERS
            self.body.append(self.filled(code, count=len(read), columns=read, **scaling))
        if len(coded):
            found = {"coded_columns": columns[coded], "codes": codes[coded]}
            self.body.append(self.filled(_CATEGORIES, count=len(coded), first=len(read), **found))
        self.multiplications = self._add_sums(order, len(inputs)) + 2 * len(units)
        self.multiplications += 0 if scaler.only_subtracts else 2 * len(read)
        own = units - network.n_inputs
        self.body.append(self.filled(_UNIT, scales=scales[own], biases=biases[own]))
        if n_hidden:
            self.body += [
                f"        if (k < {n_hidden}) {{",
                textwrap.indent(self._function(network.activation), " " * 12),
                f"            u[{len(inputs)} + k] = (int16_t)s;",
                "            continue;\n        }",
            ]
        if output:
            function = self._function(output) + "\ns *= 4096;"
            self.body.append(textwrap.indent(function, " " * 8))
        else:
            self.body.append(self.filled(_EXACT_SUM, scales=scales[own]))
            self.multiplications += network.n_outputs
        self.body.append(self.filled(STORE, array="output", place=f"k - {n_hidden}"))
        self.activations = n_hidden * (network.activation != "identity")

    @abstractmethod
    def parts(self, name: str) -> tuple[list[str], list[str], str]:
        """Return the file's description, its macros, and its function's signature."""

    @property
    def bytes(self) -> int:
        """The bytes that the C file's constant arrays take: weights, scales, biases and so on."""
        return sum(table.nbytes for table in self.tables.values())

    def filled(self, code: str, **words: Any) -> str:
        """Fill in the code's words. An array is read at k, and gets a table if it needs one."""
        for word, values in words.items():
            if not isinstance(values, np.ndarray):
                continue
            if np.all(values == values[0]):
                words[word] = f"({values[0]:.0f})" if values[0] < 0 else int(values[0])
            elif word.endswith("columns") and np.array_equal(values, np.arange(len(values))):
                words[word] = "k"
            else:
                self.tables[word], words[word] = _table(values), f"{word}[k]"
        return Template(code).safe_substitute(words)

    def _add_sums(self, order: Indices, n_inputs: int) -> int:
        """Begin the loop over the units, which `u` holds in this order. Count its products."""
        network, rows, firsts, starts = self.network, list[Floats](), list[int](), list[int]()
        for layer in network.layers:
            matrix = self._weights.levels[layer.genes].reshape(layer.width, -1)
            own, read = (
                np.flatnonzero((order >= part.start) & (order < part.stop))
                for part in (layer.units, layer.sources)
            )
            starts += [len(rows)] * bool(len(own))
            firsts += [read.min(initial=len(order))] * len(own)
            rows += list(
                matrix[order[own] - layer.units.start][:, order[read] - layer.sources.start]
            )
        dense = np.concatenate(rows)
        if not dense.any():
            self.body += ["    (void)u;", f"    for (size_t k = 0; k < {len(rows)}; k++) {{"]
            self.body.append("        const int32_t sum = 0;")
            return 0
        sources = np.concatenate(
            [x + row.nonzero()[0] for x, row in zip(firsts, rows, strict=True)]
        )
        bits = int(network.bits or 0)
        saved = (len(dense) - len(sources)) * (1.6 if bits == 2 else bits) / 8
        is_sparse = saved > _table(sources).nbytes + len(rows)
        weight = _BITS.format(bits=bits, mask=2**bits - 1, top=2 ** (bits - 1) - 1)
        words = {"count": len(rows), "first": n_inputs, "weight": _THIRDS if bits == 2 else weight}
        self.tables["weights"] = _packed(stored := dense[dense != 0] if is_sparse else dense, bits)
        self.body.append("    const uint8_t *next = weights;\n    unsigned pool = 0, held = 0;")
        if is_sparse:
            self.tables["sources"], fan_ins = _table(sources), list(map(np.count_nonzero, rows))
            self.body.append(self.filled(_SPARSE, fan_ins=np.array(fan_ins), **words))
        else:
            self.tables["starts"] = _table([*starts, len(rows)])
            self.body.append(self.filled(_DENSE, begin=0 if network.shortcuts else "end", **words))
        return len(stored)

    def _function(self, function: Activation) -> str:
        """Write the statements that turn the sum `s` into the unit's value, both in 256ths."""
        if isinstance(function, str) and function in _CLAMPS:
            return _CLAMPS[function]
        steps, values = table_of(function, self.network.bits)
        half, is_odd = len(values) // 2, np.array_equal(values, -values[::-1])
        table = "stairs" if function == self.network.activation else "output_stairs"
        self.tables[table] = _table(UNIT * values[half * is_odd :])
        words = {
            "shift": (UNIT // steps).bit_length() - 1,
            "half": half,
            "table": f"(int32_t){table}",
        }
        return self.filled(_ODD_TABLE if is_odd else _TABLE, **words)

    def _check_sums(self) -> None:
        """Refuse a network in which some input could take a sum past 32 bits."""
        network, (levels, scales, biases) = self.network, self._weights
        hidden = UNIT * np.abs(staircase(network)[1]).max()
        largest = np.abs(levels) * np.where(
            network.sources < network.n_inputs, LARGEST_UNIT, hidden
        )
        sums = np.bincount(network.targets - network.n_inputs, largest)
        reach = np.maximum(sums, (sums + SCALE) * scales / SCALE + np.abs(biases)).max()
        if reach > LARGEST_WHOLE:
            raise InputError(
                f"With extreme inputs, a unit's sum could reach {reach:,.0f}, which 32 bits cannot "
                "hold. Train with fewer bits, fewer links into each unit, or smaller weights."
            )

    def write(
        self, path: str | PathLike[str], format: str, name: str | None, float32: bool, force: bool
    ) -> None:
        """Check the arguments of `Model.export` or `Policy.export`, and write the file."""
        name = checked_name(path, format, name, float32, force)
        if format != "c" or float32:
            raise InputError(
                f"A network with {self.network.bits} bits computes in whole numbers. Export it as c"
                ", without float32. For an export in floating point, train without bits."
            )
        self._check_sums()
        description, macros, signature = self.parts(name)
        about = [
            title_of(self.network),
            f"It computes in whole numbers, with weights of {self.network.bits} bits. Its tables "
            f"take {self.bytes:,} bytes.",
            "",
            *description,
        ]
        definitions = [
            _HELPERS,
            f"{signature}\n{{",
            *c.declared(self.tables, False),
            *self.body,
            "}",
        ]
        declarations = [*macros, f"\n{signature};"]
        content = c.assembled(about, declarations, definitions, name, ("stddef", "stdint"), {})
        with atomic_write(path) as file:
            file.write(content)


def form_in_words(form: FixedPoint, k: int) -> str:
    """Say how the value at place k becomes a whole number."""
    origin = float(form.origins[k])
    value = f"(value {'-' if origin > 0 else '+'} {abs(origin)!r})" if origin else "value"
    return f"{value} * 2^{form.shifts[k]}"


def macro_list(name: str, values: Iterable[float]) -> str:
    """Write a macro that initialises an array."""
    texts = (f"{x:.0f}" if x % 1 == 0 and abs(x) < 2**63 else repr(float(x)) for x in values)
    return " \\\n    ".join(textwrap.wrap(f"#define ${{NAME}}_{name} {{{', '.join(texts)}}}", 96))


def form_macros(name: str, form: FixedPoint) -> list[str]:
    """Write the macros from which a program can learn a fixed-point form."""
    return [macro_list(f"{name}_ORIGINS", form.origins), macro_list(f"{name}_SHIFTS", form.shifts)]


def _table(values: ArrayLike | Sequence[int]) -> Any:
    """Make a table of whole numbers in the smallest type that holds them; 32 bits are signed."""
    wholes = np.asarray(values).astype(np.int32)
    kinds: Any = np.uint8, np.int8, np.uint16, np.int16, np.int32
    return next(wholes.astype(kind) for kind in kinds if np.all(wholes.astype(kind) == wholes))


def _packed(levels: Floats, bits: int) -> Any:
    """Pack weights into bytes, as `_THIRDS` or `_BITS` reads them."""
    digits = (levels + 2 ** (bits - 1) - 1).astype(np.uint8)
    if bits == 2:
        fives = np.append(digits, [0] * (-len(digits) % 5)).reshape(-1, 5) @ [81, 27, 9, 3, 1]
        return np.ceil(fives * 256 / 243).astype(np.uint8)
    each = np.unpackbits(digits[:, None], axis=1, count=bits, bitorder="little")
    return np.packbits(each, bitorder="little")
