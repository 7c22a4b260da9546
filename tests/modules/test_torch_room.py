"""Modules that are too large for the memory, or for an optimizer, are refused before any copy."""

import re
import tracemalloc

import pytest
import torch
from torch import nn

import zoo
from neuroevo import Fitness, InputError, check_run
from neuroevo.torch import TorchNetwork, room
from neuroevo_strategies import Layered


def huge(blocks, values, make=torch.empty):
    """Blocks whose weights, by default, take no memory until they are read or copied."""
    module = nn.Sequential(*(nn.Linear(1, 1) for _ in range(blocks)))
    for layer in module:
        layer.weight = nn.Parameter(make(values // 1000, 1000))
    return module


def test_a_module_that_no_machine_could_copy_is_refused():
    with zoo.Peak() as peak, pytest.raises(InputError, match=r"needs 8,000,000\.2 GB on 'cpu'"):
        TorchNetwork(huge(1, 10**15, torch.zeros(1).expand))
    assert peak.bytes < 100


@pytest.mark.parametrize(
    ("free", "advice"),
    [(5e9, "copy=False, so"), (2e9, "only='3'"), (5e8, "under 50,000,000 values"), (1e8, "Free")],
)
def test_the_advice_fits_in_the_memory_that_is_free(free, advice, monkeypatch):
    module = huge(4, 250_000_000)
    monkeypatch.setattr(room, "free_bytes", lambda _: int(free))
    with pytest.raises(InputError, match=advice) as refusal:
        TorchNetwork(module)
    if free > 1e9:
        only = re.findall(r"only='(.*?)'", str(refusal.value)) or None
        with zoo.Peak() as peak:
            assert TorchNetwork(module, only=only, copy=False).n_genes > 250_000_000
        assert peak.bytes < 100


def test_a_containers_limit_counts(monkeypatch, tmp_path):
    monkeypatch.setattr(room, "_LIMIT_FILES", [tmp_path / "limit"])
    for text, fits in (("max\n", True), ("1000\n", False)):
        (tmp_path / "limit").write_text(text)
        assert (room.free_bytes(torch.device("cpu")) > 0) == fits


@pytest.mark.parametrize("strategy", ["openai-es", "sep-cma-es", Layered("ga")])
def test_an_optimizer_of_rows_refuses_a_large_module_without_an_array_of_its_genes(strategy):
    network = TorchNetwork(huge(1, 70_000_000, torch.zeros), copy=False)
    tracemalloc.start()
    with pytest.raises(InputError, match="Use 'low-rank-es'"):
        check_run(strategy, network, Fitness(lambda _: 0))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000_000
