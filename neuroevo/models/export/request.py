"""Checks an export's options and its target file before any work is done."""

import re
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from neuroevo import checks
from neuroevo.checks import InputError
from neuroevo.storage.networks import check_is_data

# How the exports of every release begin: C and Python with a title, and ONNX with its producer.
_START = re.compile(rb"(/\*|#) A .* links, exported by neuroevo\.|\x08.\x12\x08neuroevo")
_LONGEST_TITLE = 100_000


class Options(NamedTuple):
    """An export's options. `name` begins every name that a C file declares."""

    name: str
    float32: bool


def checked_request(
    network: object,
    path: str | PathLike[str],
    format: str,
    name: str | None,
    float32: bool,
    force: bool,
) -> Options:
    """Check the arguments of `Model.export` or `Policy.export`."""
    checks.choice("format", format, ("onnx", "c", "python"))
    float32 = checks.flag("float32", float32)
    if float32 and format == "python":
        raise InputError("Python has no float32. Leave that option out, or export as c or onnx.")
    if name is not None and format != "c":
        raise InputError(f"Only the format c takes a name; leave it out for {format}.")
    name = "neuroevo" if name is None else name
    # C keeps the names that begin with an underscore for itself.
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        raise InputError(
            f"The name {name!r} cannot begin a name in C. Start with a letter, and use only "
            "A to Z, a to z, digits and underscores, as in 'pump_2'."
        )
    check_is_data(network, "exported")
    _check_target(Path(path), checks.flag("force", force))
    return Options(name, float32)


def _check_target(target: Path, force: bool) -> None:
    """Without `force`, only an earlier export or an empty file may be replaced."""
    if not target.exists():
        return
    if not target.is_file():
        raise InputError(f"{target} is a folder or a device. Name a file for the export.")
    with target.open("rb") as file:
        start = file.read(_LONGEST_TITLE)
    if start and not (force or _START.match(start)):
        raise InputError(
            f"{target} exists, and is not an export. Name another file. To replace this one, give "
            "--force, or force=True in Python."
        )
