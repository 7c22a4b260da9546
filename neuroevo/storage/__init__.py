"""What models, checkpoints and study folders are stored with; docs/formats.md has the formats."""

from neuroevo.base.tags import stored
from neuroevo.storage.archive import (
    NewerFormat,
    read_archive,
    write_archive,
)
from neuroevo.storage.atomic import atomic_write
from neuroevo.storage.digests import fingerprint
from neuroevo.storage.locks import locked
from neuroevo.storage.networks import pack_network, unpack_network

__all__ = [
    "NewerFormat",
    "atomic_write",
    "fingerprint",
    "locked",
    "pack_network",
    "read_archive",
    "stored",
    "unpack_network",
    "write_archive",
]
