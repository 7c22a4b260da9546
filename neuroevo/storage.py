"""What models, checkpoints and study folders are stored with; docs/formats.md has the formats."""

from neuroevo._storage.archive import (
    NewerFormat,
    pack_network,
    read_archive,
    unpack_network,
    write_archive,
)
from neuroevo._storage.atomic import atomic_write
from neuroevo._storage.fingerprint import fingerprint

__all__ = [
    "NewerFormat",
    "atomic_write",
    "fingerprint",
    "pack_network",
    "read_archive",
    "unpack_network",
    "write_archive",
]
