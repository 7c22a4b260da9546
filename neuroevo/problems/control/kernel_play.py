"""Playing a simulation's episodes in the kernels, on threads."""

from collections.abc import Callable
from typing import Any

import numpy as np

from neuroevo.base.types import Floats
from neuroevo.kernels.acting import controller_of
from neuroevo.kernels.episodes import Tally, World, play_exactly, play_graphs, play_side_by_side
from neuroevo.kernels.simd import LANES
from neuroevo.kernels.threads import in_threads
from neuroevo.models.control.actions import mapping_of
from neuroevo.networks.scaling import as_table
from neuroevo.problems.control.dynamics import Dynamics, Starts
from neuroevo.problems.control.teams import Played, Team, unplayed


def play_compiled(
    team: Team,
    dynamics: Dynamics,
    starts: Starts,
    max_steps: int,
    *,
    threads: int,
    exactly: bool,
    window: tuple[int, int] = (0, 0),
) -> Played:
    """`exactly` computes the networks in float64, as their policies do; else they take float32.

    Graphs with links of their own cannot share the lanes, and are always played exactly.
    `window` is the number of last steps to keep of each episode, and how much of each one's slot.
    """
    network: Any = team.network
    links, layout = network.link_list(), dynamics.layout
    scaling = as_table(team.scaling, links.n_inputs)
    controller = controller_of(links, scaling, mapping_of(team.actions, network.output))
    first_slots = np.array([dynamics.slot(state) for state in starts.states])
    world = World(dynamics.compiled().address, *layout[:3], max_steps, first_slots, starts.noise)
    played = unplayed(team, len(first_slots), window)
    count = played.returns.size
    tally = Tally._make(x.reshape(count, *x.shape[2:]) for x in played)
    players: Any
    kernel: Callable[..., Floats]
    if team.graphs is None:
        players = np.tile(links.weights, (len(team.genes), 1))
        players[:, links.places(team.block)] = team.genes
        kernel, least = (play_exactly, 1) if exactly else (play_side_by_side, LANES)
    else:
        players, kernel, least = team.graphs.link_lists, play_graphs, 1

    def work(part: slice) -> Floats:
        return kernel(players, controller, world, np.arange(part.start, part.stop), tally)

    size = count if threads == 1 else least * -(-count // (4 * threads * least))
    for raised in in_threads(work, count, max(1, size), threads):
        if len(raised):
            dynamics.raise_as_in_python(raised)
    return played
