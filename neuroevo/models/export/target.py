"""The file that an export is written to."""

import re
from os import PathLike
from pathlib import Path

from neuroevo import checks
from neuroevo.checks import InputError

# How the exports of every release begin: C and Python with a title, and ONNX with its producer.
_START = re.compile(rb"(/\*|#) A .* links, exported by neuroevo\.|\x08.\x12\x08neuroevo")
_LONGEST_TITLE = 100_000


def check_target(path: str | PathLike[str], force: bool) -> None:
    """Without `force`, only an earlier export or an empty file may be replaced."""
    target, force = Path(path), checks.flag("force", force)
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
