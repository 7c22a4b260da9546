"""Playing MuJoCo episodes in the kernels, on threads or on an evaluator's workers.

Each thread has its own copy of the Gymnasium environment. Gymnasium resets that copy, and compiled
code then steps the copy's own model and data to the end of the episode.
"""

import queue
import threading
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple, NoReturn

import numpy as np

from neuroevo.checks import InputError
from neuroevo.kernels.threads import in_threads
from neuroevo.networks.network import Network
from neuroevo.problems.control._mujoco.wiring import Rules, Wired, without_timers
from neuroevo.problems.control.environments import Environments
from neuroevo.problems.control.gymnasium_api import space_of
from neuroevo.problems.control.kernel_play import games_of
from neuroevo.problems.control.measures import measured
from neuroevo.problems.control.python_play import Arena
from neuroevo.problems.control.teams import SEARCH, Played, Team, played_by
from neuroevo.problems.evaluator import Evaluator
from neuroevo.workers.guest import is_handed_out


class Physics(NamedTuple):
    """A MuJoCo task in which a team plays compiled. It stands in for an `Arena`.

    Attributes:
        measures: Is called with the `MjData` at the end of each episode that did not break down.
    """

    environments: Environments
    rules: Rules
    measures: Callable[[Any], Any] | None = None

    def play(self, team: Team, evaluator: Evaluator) -> Played:
        """Play every candidate in every episode. Plain `n_jobs` are threads."""
        if evaluator.executor is None and not evaluator.is_tolerant and not is_handed_out.get():
            return self._play(team, evaluator.n_jobs)
        return played_by(evaluator, self._play, team, (0, 0))

    def _play(self, team: Team, threads: int = 1) -> Played:
        # A failed evaluation's stand-in has moments, so every part must have them.
        played, play, _ = games_of(team._replace(needs_moments=True), (0, 0), 0, exactly=True)
        count, episodes = played.returns.size, len(team.seeds)
        idle, is_over = queue.SimpleQueue[Wired](), threading.Event()
        raised = list[tuple[int, int]]()
        measures = self.measures if team.needs_measures else None

        def work(part: slice) -> None:
            if is_over.is_set():
                return
            wired, game = idle.get(), divmod(part.start, episodes)
            try:
                wired.begin(game[1], team.seeds[game[1]])
                if len(play(wired.world, part)):
                    raised.append(game)
                elif measures and not np.isnan(played.returns[game]):
                    played.measures[game] = measured(measures, wired.env.data)
            finally:
                idle.put(wired)

        with ExitStack() as stack:
            for _ in range(min(threads, count)):
                env = stack.enter_context(self.environments.borrowed())
                idle.put(Wired(env, self.rules, episodes, self.environments.max_steps))
            stack.enter_context(without_timers())
            stack.callback(is_over.set)  # After an error or Ctrl-C, no thread begins another game.
            in_threads(work, count, 1, threads)
        if raised:
            self._raise_as_in_python(team, *min(raised))
        return played

    def _raise_as_in_python(self, team: Team, member: int, episode: int) -> NoReturn:
        """Play a failed game again in Gymnasium, since compiled code cannot say what it raised."""
        alone = team.only(member)._replace(seeds=[team.seeds[episode]])
        Arena(self.environments.borrowed, self.environments.max_steps).play(alone, Evaluator())
        raise InputError(
            f"A compiled step of the episode with the seed {alone.seeds[0]} raised an error, where "
            "Python raises none. Give compiled=False to run it as Python."
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return _ready, tuple(self)


def _ready(environments: Environments, rules: Rules, measures: Any) -> Physics:
    """Compile as a worker loads the task, so that no candidate's timeout runs out meanwhile."""
    spaces = environments.observations, space_of(environments.action_space, observed=False)
    network = Network([space.units for space in spaces], output="identity").initialized(0)
    team = Team(network, np.empty(0, np.intp), np.empty((1, 0)), [0], SEARCH, None, *spaces)
    with environments.borrowed() as env, without_timers():
        wired = Wired(env, rules)
        games_of(team, (0, 0), 0, exactly=True).play(wired.world, slice(0, 0))
    return Physics(environments, rules, measures)
