"""`load`, which reads whatever a `save` has written."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import Any

from neuroevo.checks import InputError
from neuroevo.members import files
from neuroevo.members.archive import Archive
from neuroevo.members.front import Front
from neuroevo.members.members import Members
from neuroevo.models.control.policy import unpack_policy
from neuroevo.models.data.model import unpack_model
from neuroevo.networks.evolvable import Evolvable
from neuroevo.storage.archive import read_archive

_KINDS = {kind.__name__: kind for kind in (Archive, Front, Members)}


def load(path: str | PathLike[str], like: Evolvable | None = None) -> Any:
    """Read a saved `Model`, `Policy`, `Front`, `Archive` or `Members`, and return it.

    The file holds no pickle, so loading it runs no code.

    Args:
        path: A file that a `save` method wrote, or the folder that `neuroevo train` wrote. From a
            folder, `model.npz` is read.
        like: The network that the run began with. It is needed only for a front or an archive of
            PyTorch modules, or of networks of your own kind, whose file holds only their genes.
    """
    path = Path(path, "model.npz") if Path(path).is_dir() else path
    with read_archive(path, "model", files.VERSION) as (header, arrays):
        if "members" not in header:
            return (unpack_policy if "policy" in header else unpack_model)(header, arrays)
        if not (refusal := files.misfit(like, header, arrays)):
            members = Members(*files.read_members(header, arrays, like))
            return _KINDS[header["members"]](**header["settings"]).added(members)
    raise InputError(f"{path} {refusal}")  # Within the block, this would count as damage.
