"""What an export is asked for, checked before any work."""

import re
from typing import NamedTuple

from neuroevo import checks
from neuroevo.checks import InputError


class Options(NamedTuple):
    """`name` begins every name that a C file declares."""

    format: str
    name: str = "neuroevo"
    float32: bool = False


def options_of(format: str, name: str | None, float32: bool) -> Options:
    checks.choice("format", format, ("onnx", "c", "python"))
    float32 = checks.flag("float32", float32)
    if float32 and format == "python":
        raise InputError("Python has no float32. Leave that option out, or export as c or onnx.")
    if name is None:
        return Options(format, float32=float32)
    if format != "c":
        raise InputError(f"Only the format c takes a name; leave it out for {format}.")
    # C keeps the names that begin with an underscore for itself.
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        raise InputError(
            f"The name {name!r} cannot begin a name in C. Start with a letter, and use only "
            "A to Z, a to z, digits and underscores, as in 'pump_2'."
        )
    return Options(format, name, float32)
