"""Playing a compiled simulation's episodes in the kernels, on threads."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from neuroevo.base.types import Floats
from neuroevo.kernels.acting import controller_of
from neuroevo.kernels.episodes import Tally, World, play_exactly, play_side_by_side
from neuroevo.kernels.simd import LANES
from neuroevo.kernels.threads import in_threads
from neuroevo.models.control.actions import mapping_of
from neuroevo.networks.scaling import as_table
from neuroevo.problems.control.dynamics import Starts
from neuroevo.problems.control.teams import Played, Team, unplayed


def play_compiled(
    team: Team,
    starts: Starts,
    window: tuple[int, int],
    *,
    traced_from: int = 0,
    exactly: bool = False,
    threads: int = 1,
) -> Played:
    """Play every candidate from each of the `starts`, which belong to the team's seeds.

    Args:
        window: The shape of the traces: how many last steps, and how many numbers of each slot.
        traced_from: The place in a slot of the first of those numbers.
        exactly: Whether networks are computed in float64, as their policies are. Otherwise they
            play side by side in float32. `Graphs` and a single candidate are always played exactly.
    """
    dynamics, states, noise = starts
    step, first_slots = dynamics.compiled().address, np.array(list(map(dynamics.slot, states)))
    world = World(step, *dynamics.layout[:3], noise.shape[1], first_slots, noise)
    played, play, least = games_of(team, window, traced_from, exactly)
    count = played.returns.size
    size = count if threads == 1 else least * -(-count // (4 * threads * least))
    for raised in in_threads(partial(play, world), count, max(1, size), threads):
        if len(raised):
            dynamics.raise_as_in_python(raised)
    return played


class Games(NamedTuple):
    """A team's games, ready for the kernels.

    Attributes:
        played: The arrays that `play` fills.
        play: Plays a slice of the games in a world. It returns the slot of a game whose step
            raised an error, or else an empty array.
        at_once: How many games it plays side by side.
    """

    played: Played
    play: Callable[[World, slice], Floats]
    at_once: int


def games_of(team: Team, window: tuple[int, int], traced_from: int, exactly: bool) -> Games:
    """Put the team into the kernels' form. The arguments are those of `play_compiled`."""
    network: Any = team.network
    links = network.link_list()
    scaling = as_table(team.scaling, links.n_inputs)
    controller = controller_of(links, scaling, mapping_of(team.actions, network.output))
    played = unplayed(team, links.n_inputs if team.needs_moments else 0, window)
    count = played.returns.size
    tally = Tally._make([*(x.reshape(count, *x.shape[2:]) for x in played[:4]), traced_from])
    if team.graphs is not None:
        weights = team.graphs.link_lists.weights[None]
    elif np.array_equal(team.block, links.genes):
        weights = np.array(team.genes, np.float64, order="C")
    else:
        weights = np.tile(links.weights, (len(team.genes), 1))
        weights[:, links.places(team.block)] = team.genes
    kernel, least = partial(play_side_by_side), LANES
    if exactly or team.graphs is not None or len(team.genes) == 1:
        lists = links.as_lists() if team.graphs is None else team.graphs.link_lists
        kernel, least = partial(play_exactly, lists), 1

    def play(world: World, part: slice) -> Floats:
        return kernel(weights, controller, world, np.arange(part.start, part.stop), tally)

    return Games(played, play, least)
