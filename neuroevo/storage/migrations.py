"""What it takes to open the files that earlier releases stored."""

import copy
import queue
from typing import Any

import numpy as np

from neuroevo.base.tags import later_options
from neuroevo.storage.archive import Arrays
from neuroevo.storage.digests import Describer

#: Version 1 of checkpoints named classes by their modules. These are their tags.
TAGS = {
    "neuroevo._run.search:BlockSearch": "BlockSearch",
    "neuroevo._run.search:_WholeState": "WholeGenome.state",
    "neuroevo._run.strategy:Scored": "Scored",
    "neuroevo._run.strategy:State": "State",
    "neuroevo_strategies.composition.blocks:Turns": "Blockwise.state",
    "neuroevo_strategies.composition.chain:_Stages": "Chain.state",
    "neuroevo_strategies.enzo.loop:_Evolution": "ENZO.state",
    "neuroevo_strategies.enzo.population:Member": "Member",
    "neuroevo_strategies.growth.base:_Growth": "Grower.state",
    "neuroevo_strategies.optimizers.cma:CMAES": "CMAES",
    "neuroevo_strategies.optimizers.cma:SepCMAES": "SepCMAES",
    "neuroevo_strategies.optimizers.de:DE": "DE",
    "neuroevo_strategies.optimizers.ga:GA": "GA",
    "neuroevo_strategies.optimizers.openai_es:Moments": "Moments",
    "neuroevo_strategies.optimizers.openai_es:OpenAIES": "OpenAIES",
    "neuroevo_strategies.optimizers.pso:PSO": "PSO",
    "neuroevo_strategies.optimizers.pso:Swarm": "Swarm",
    "neuroevo_strategies.topology.prune:_Pruning": "Prune.state",
    "neuroevo_strategies.topology.search:Trained": "Trained",
    "neuroevo_strategies.trainers.backprop:_Descent": "Backprop.state",
    "neuroevo_strategies.trainers.levenberg_marquardt:_MarquardtState": "LevenbergMarquardt.state",
    "neuroevo_strategies.trainers.rprop:_RpropState": "Rprop.state",
}


def upgraded_checkpoint(header: dict[str, Any], arrays: Arrays) -> dict[str, Any]:
    """Return a checkpoint's header as the present version has it."""
    if header["version"] == 1:
        losses = arrays[f"history{header['history'].index('loss')}"]
        # Version 1 saved a run's end before it measured the loss.
        end = {"status": header["status"], "cut_short": False, "is_measured": False}
        header = {
            **header,
            "met_finite": bool((losses < np.inf).any()),
            "next_trial": 0,
            "learned": None,
            "end": None if header["status"] == "running" else end,
        }
    added = {"solved": False, "measures": {}}
    return {**added, "witness": None, **header, "end": header["end"] and added | header["end"]}


def hint_for_old_checkpoint(header: dict[str, Any], changed: list[str]) -> str:
    """Return a sentence on why the same call may no longer fit a checkpoint of a release."""
    if header["version"] > 2 or "network" not in changed:
        return ""
    return (
        " If the call is the same, and its PyTorch module ends in a softmax, a sigmoid or a tanh, "
        "then the release that wrote the file applied that function twice, and the run must start "
        "anew."
    )


def version_1_fingerprints(value: object) -> list[str]:
    """Return the digests that a version 1 checkpoint may hold for a strategy, network or problem.

    That version counted attributes, whatever a class declared. The other two digests keep later
    options too, since a subclass's own attribute may have such a name.
    """
    ways = (None, True), (None, False), (_without_untouched_options, False)
    return [Describer(substitute, False, drops).digest((value,)) for substitute, drops in ways]


def _without_untouched_options(value: Any) -> Any:
    """Copy a value without the later options that its base's constructor left at their defaults."""
    if not (later := later_options(type(value))):
        return value
    bare = copy.copy(value)
    for name, unused in later.items():
        if repr(vars(bare).get(name)) == repr(unused):  # Unlike ==, this tells 0 from False.
            vars(bare).pop(name, None)
    return bare


class Environments:
    """Stands for the object of this name that a `Control` held in release 0.1.

    The stored digest of a subclass that keeps no arguments reads its name and all its attributes.
    """

    def __init__(self, present: Any, sizes: tuple[int, int]) -> None:
        from gymnasium.spaces import Box, Discrete

        self._idle: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._source, self._options = present.source, present.options
        self._seen, self._acted = present.observation_space, present.action_space
        self._discrete, self._boxed = isinstance(self._acted, Discrete), isinstance(self._seen, Box)
        self.bounded = isinstance(self._acted, Box) and self._acted.is_bounded()
        self.max_steps, self.sizes = present.max_steps, sizes
