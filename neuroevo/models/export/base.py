"""What the exports of models and of policies share: checking the options, and writing the file."""

import re
from abc import ABC, abstractmethod
from os import PathLike
from pathlib import Path

from neuroevo import checks
from neuroevo.checks import InputError
from neuroevo.models.export.float32 import Reading, float32_fault
from neuroevo.models.export.program import live_program
from neuroevo.networks.links import Linked
from neuroevo.storage.atomic import atomic_write
from neuroevo.storage.networks import check_is_data

# How the exports of every release begin: C and Python with a title, and ONNX with its producer.
_START = re.compile(rb"(/\*|#) A .* links, exported by neuroevo\.|\x08.\x12\x08neuroevo")
_LONGEST_TITLE = 100_000


class Export(ABC):
    """The export of a network, to which a subclass adds how it reads inputs and gives answers.

    Attributes:
        program: The part of the network that affects its answers.
        title: The first line of the description in a C or Python file.
        readings, answers: What `float32_fault` needs to know of the inputs and the outputs.
    """

    readings: list[Reading]
    answers: list[tuple[float, float]]

    def __init__(self, network: Linked) -> None:
        check_is_data(network, "exported")
        self.program, self.title = live_program(network), title_of(network)

    @abstractmethod
    def as_c(self, name: str, float32: bool) -> bytes:
        """Return one C99 file. `name` begins every name that it declares."""

    @abstractmethod
    def as_onnx(self, float32: bool) -> bytes:
        """Return an ONNX graph that computes many rows side by side."""

    @abstractmethod
    def as_python(self) -> bytes:
        """Return one Python file that needs only the standard library."""

    def write(
        self, path: str | PathLike[str], format: str, name: str | None, float32: bool, force: bool
    ) -> None:
        """Check the arguments of `Model.export` or `Policy.export`, and write the file."""
        name = checked_name(path, format, name, float32, force)
        if format == "c":
            content = self.as_c(name, float32)
        else:
            content = self.as_onnx(float32) if format == "onnx" else self.as_python()
        if float32 and (fault := float32_fault(self.program, self.readings, self.answers)):
            raise InputError(
                f"In float32 the export would not give Python's answers. {fault} To export in "
                "double precision, leave the float32 option out."
            )
        with atomic_write(path) as file:
            file.write(content)


def title_of(network: Linked) -> str:
    """Return the first line of the description in a C or Python file."""
    return f"A {network.topology} network of {network.n_weights} links, exported by neuroevo."


def checked_name(
    path: str | PathLike[str], format: str, name: str | None, float32: bool, force: bool
) -> str:
    """Check the arguments of an export, and return what the names in a C file begin with."""
    checks.choice("format", format, ("onnx", "c", "python"))
    float32 = checks.flag("float32", float32)
    if float32 and format == "python":
        raise InputError("Python has no float32. Leave the option out, or export as c or onnx.")
    if name is not None and format != "c":
        raise InputError(f"Only the format c takes a name; leave it out for {format}.")
    name = "neuroevo" if name is None else name
    # C keeps the names that begin with an underscore for itself.
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        raise InputError(
            f"The name {name!r} cannot begin a name in C. Start with a letter, and use only "
            "A to Z, a to z, digits and underscores, as in 'pump_2'."
        )
    _check_target(Path(path), checks.flag("force", force))
    return name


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
