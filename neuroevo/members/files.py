"""The networks and numbers of `Members` as a file's header and arrays; see docs/formats.md."""

from __future__ import annotations

import dataclasses
import zlib
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np

from neuroevo.base.types import Indices
from neuroevo.networks.candidates import GeneRows
from neuroevo.networks.evolvable import Evolvable
from neuroevo.networks.scaling import Scaling
from neuroevo.storage.archive import Arrays, write_archive
from neuroevo.storage.networks import pack_network, unpack_network

#: The version of the model format from which on a file may hold members.
VERSION = 3


def write_members(
    path: str | PathLike[str],
    kind: str,
    settings: Mapping[str, Any],
    networks: Sequence[Any],
    measures: Arrays,
    samples: Indices,
) -> None:
    """Write the members of a front, an archive or plain `Members`, as `kind` says."""
    header: dict[str, Any] = {"members": kind, "settings": settings, "measures": list(measures)}
    arrays = {"samples": samples} | {f"measure{k}": x for k, x in enumerate(measures.values())}
    whole: list[Any] = list(networks) if not isinstance(networks, GeneRows) else [networks.like]
    if isinstance(networks, GeneRows):
        arrays |= {"block": np.asarray(networks.block), "genes": networks.genes}
    if isinstance(networks, GeneRows) and not networks.like.is_plain_data():
        scaling = networks.like.observation_scaling()
        header["like"] = _described(networks.like, networks.block)
        header["scaling"], whole = scaling and dataclasses.asdict(scaling), []
    packed = [pack_network(network) for network in whole]
    header["networks"] = [layout for layout, _ in packed]
    for k, (_, own) in enumerate(packed):
        arrays |= {f"{name}{k}": x for name, x in own.items()}
    write_archive(path, "model", VERSION, header, arrays)


def read_members(header: Mapping[str, Any], arrays: Arrays, like: Any) -> tuple[Any, ...]:
    """Return the networks, losses, measures and samples. Check `like` with `misfit` first."""
    names = ("weights", "mask", "sources", "targets", "delayed")
    networks: Sequence[Any] = [
        unpack_network(layout, {x: arrays[f"{x}{k}"] for x in names if f"{x}{k}" in arrays})
        for k, layout in enumerate(header["networks"])
    ]
    if "like" in header:
        scaling = header["scaling"] and Scaling(**header["scaling"])
        networks = [_with_weights(like).with_observation_scaling(scaling)]
    if "genes" in arrays:
        networks = GeneRows(networks[0], arrays["block"], arrays["genes"])
    measures = {name: arrays[f"measure{k}"] for k, name in enumerate(header["measures"])}
    return networks, measures["loss"], measures, arrays["samples"]


def misfit(like: Any, header: Mapping[str, Any], arrays: Arrays) -> str:
    """Say why a network cannot stand in for the code that a file lacks, or return ""."""
    if not (wanted := header.get("like")):
        return ""
    holds = f"holds the genes of a {wanted['type']} with {wanted['genes']:,} genes"
    if not isinstance(like, Evolvable):
        return f"{holds}, but not its code. Give the run's network, as load(path, like=network)."
    like = _with_weights(like)
    if like.n_genes != wanted["genes"] or _described(like, arrays["block"]) != wanted:
        return f"{holds}. {like!r} differs in its type, its size or its frozen genes."
    return ""


def _with_weights(like: Evolvable) -> Evolvable:
    return like if like.has_weights else like.initialized(0)


def _described(like: Evolvable, block: Indices) -> dict[str, Any]:
    frozen = zlib.crc32(np.delete(like.weights, block).astype(np.float32).tobytes())
    return {"type": type(like).__name__, "genes": like.n_genes, "frozen": frozen}
