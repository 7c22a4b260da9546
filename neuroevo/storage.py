"""What models, checkpoints and study folders are stored with; docs/formats.md has the formats."""

from neuroevo._storage.archive import (
    NewerFormat,
    read_archive,
    write_archive,
)
from neuroevo._storage.atomic import atomic_write
from neuroevo._storage.fingerprint import fingerprint
from neuroevo._storage.networks import pack_network, unpack_network
from neuroevo._stored import stored

__all__ = [
    "NewerFormat",
    "atomic_write",
    "fingerprint",
    "pack_network",
    "read_archive",
    "stored",
    "unpack_network",
    "write_archive",
]
