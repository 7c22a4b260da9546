"""A network in C99: constant tables, and the loops that read them.

The tables are local to their function, so two files share no name but those with their prefixes.
"""

import re
import zlib
from collections.abc import Sequence
from string import Template
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from neuroevo.models.export.float32 import as_reals
from neuroevo.models.export.program import Program
from neuroevo.networks.activations import ACTIVATIONS

# Constant arrays by their names in C. Each has the C type of its whole numbers, or is float64.
Tables: TypeAlias = dict[str, NDArray[Any]]

_FILE = """\
$includes

#ifndef ${NAME}_DECLARED_$digest
#define ${NAME}_DECLARED_$digest

$declarations

#endif

/* Define this to include the file as a header, and compile it by itself as well. */
#if !defined(${NAME}_HEADER_ONLY) && !defined(${NAME}_DEFINED_$digest)
#define ${NAME}_DEFINED_$digest

$definitions

#endif
"""

MEMORY_TYPE = """\
typedef struct {
    $real values[$memory];
} ${name}_memory;

void ${name}_reset(${name}_memory *memory);"""

RESET = """\
void ${name}_reset(${name}_memory *memory)
{
    for (size_t k = 0; k < $memory; k++) memory->values[k] = 0;
}
"""

# The shift drops the sign. What is left of a NaN is above what is left of an infinity.
_BITS = """\
    uint{width}_t bits;
    memcpy(&bits, value, sizeof bits);
    return bits << 1 {comparison} {infinity}u;"""

_SOFTMAX = """\
    $real most = output[0], total = 0;
    for (size_t k = 1; k < $outputs; k++) if (output[k] > most) most = output[k];
    for (size_t k = 0; k < $outputs; k++) total += output[k] = exp$f(output[k] - most);
    for (size_t k = 0; k < $outputs; k++) output[k] /= total;"""


def source(
    description: list[str],
    declarations: list[str],
    definitions: list[str],
    program: Program,
    name: str,
    float32: bool,
) -> bytes:
    """Assemble a file in floating point. Its code may also use the $ words set here."""
    words = {
        "real": "float" if float32 else "double",
        "f": "f" if float32 else "",
        "outputs": len(program.outputs),
        "memory": max(1, len(program.memory)),  # C has no empty arrays.
    }
    headers = "float", "math", "stdint", "string"
    return assembled(description, declarations, definitions, name, headers, words)


def assembled(
    description: list[str],
    declarations: list[str],
    definitions: list[str],
    name: str,
    headers: Sequence[str],
    words: dict[str, Any],
) -> bytes:
    """Assemble a file. Its code, but not its description, may use $name, $NAME and `words`."""
    words = {"name": name, "NAME": name.upper(), **words}
    parts = {"declarations": "\n".join(declarations), "definitions": "\n".join(definitions)}
    # With the name alone in the guards, a second model of that name would be skipped in silence.
    digest = f"{zlib.crc32(repr((words, parts)).encode()):08X}"
    parts["includes"] = "\n".join(f"#include <{header}.h>" for header in headers)
    code = Template(Template(_FILE).safe_substitute(parts)).substitute(words, digest=digest)
    first, *others = description
    comment = [f"/* {first}", *(f" * {line}".rstrip() for line in others), " */"]
    return "\n".join([*comment, code]).encode("ascii")


def bit_test(name: str, float32: bool, *, or_infinite: bool) -> str:
    """Write a C function that tells whether a value is NaN, or also whether it is infinite."""
    comparison = ">=" if or_infinite else ">"
    body = single = _BITS.format(width=32, comparison=comparison, infinity="0xff000000")
    if not float32:  # On some microcontrollers, a double is a float.
        double = _BITS.format(width=64, comparison=comparison, infinity="0xffe0000000000000")
        body = f"#if DBL_MANT_DIG > 24\n{double}\n#else\n{single}\n#endif"
    return (
        "/* By its bits: under -ffast-math, a compiler may take all values to be finite. */\n"
        f"static int ${{name}}_{name}(const $real *value)\n{{\n{body}\n}}\n"
    )


def whole(values: Sequence[int]) -> NDArray[Any]:
    """Make a table of whole numbers, in the smallest type that holds them."""
    return np.array(values, dtype=np.min_scalar_type(int(max(values, default=0))))


def declared(tables: Tables, float32: bool) -> list[str]:
    """Write the declaration of each table that is not empty."""
    lines = []
    for name, values in tables.items():
        if not len(values):
            continue
        if values.dtype.kind in "iu":
            kind, texts, width = f"{values.dtype}_t", list(map(str, values.tolist())), 12
        elif float32:
            shortest = map(np.format_float_scientific, as_reals(values, float32))
            kind, texts, width = "float", [f"{float(text)!r}f" for text in shortest], 6
        else:
            kind, texts, width = "double", list(map(repr, values.tolist())), 4
        start = f"    static const {kind} {name}[{len(texts)}] = {{"
        rows = [", ".join(texts[k : k + width]) for k in range(0, len(texts), width)]
        if len(rows) == 1:
            lines.append(f"{start}{rows[0]}}};")
        else:
            lines += [start, *(f"        {row}," for row in rows), "    };"]
    return lines


def network_tables(program: Program, inputs: list[int]) -> Tables:
    """Make the network's tables. They index an array `u` that begins with these input units."""
    sums, functions = program.sums, _functions(program)
    order = [*inputs, *(unit for unit, _ in program.memory), *(one.unit for one in sums)]
    places = {unit: place for place, unit in enumerate(order)}
    tables = {
        "biases": np.array([one.bias for one in sums]),
        "weights": np.array([weight for one in sums for weight, _ in one.terms]),
        "sources": whole([places[unit] for one in sums for _, unit in one.terms]),
        "kept": whole([places[kept] for _, kept in program.memory]),
    }
    if len(tables["weights"]):
        tables["fan_ins"] = whole([len(one.terms) for one in sums])
    if len(functions) > 1:
        tables["functions"] = whole([functions.index(one.activation) for one in sums])
    return tables


def statements(program: Program, n_inputs: int, reading: list[str]) -> list[str]:
    """Declare the array `u`, fill its inputs by `reading`, and compute `output` and `memory`."""
    first, count = n_inputs + len(program.memory), len(program.sums)
    each_kept = f"    for (size_t k = 0; k < {len(program.memory)}; k++)"
    about = "/* The inputs that are read, any memory, and then the units. */"
    lines = [f"    $real u[{first + count}]; {about}", *reading]
    if program.memory:
        lines.append(f"{each_kept} u[{n_inputs} + k] = memory->values[k];")
    if any(one.terms for one in program.sums):
        lines += [
            f"    for (size_t k = 0, link = 0; k < {count}; k++) {{",
            "        $real s = biases[k];",
            "        for (size_t end = link + fan_ins[k]; link < end; link++)",
            "            s += weights[link] * u[sources[link]];",
        ]
    else:
        lines += [f"    for (size_t k = 0; k < {count}; k++) {{", "        $real s = biases[k];"]
    lines += [*_activation(program, f"u[{first} + k]"), "    }"]
    if program.memory:
        lines.append(f"{each_kept} memory->values[k] = u[kept[k]];")
    outputs = first + len(program.hidden)
    lines.append(f"    for (size_t k = 0; k < $outputs; k++) output[k] = u[{outputs} + k];")
    if program.softmax:
        lines.append(_SOFTMAX)
    return lines


def _functions(program: Program) -> list[str]:
    return list(dict.fromkeys(one.activation for one in program.sums))


def _activation(program: Program, unit: str) -> list[str]:
    # In float32, each function and each decimal takes the suffix f.
    *others, last = (
        f"{unit} = " + re.sub(r"\w+(?=\()|\d\.\d+", r"\g<0>${f}", ACTIVATIONS[name].c) + ";"
        for name in _functions(program)
    )
    if not others:
        return [f"        {last}"]
    return [
        "        switch (functions[k]) {",
        *(f"        case {code}: {statement} break;" for code, statement in enumerate(others)),
        f"        default: {last}",
        "        }",
    ]
