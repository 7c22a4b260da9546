"""Comparing a compiled simulation's steps with the same steps taken in Python.

Each step is taken from the compiled episode's own state, so that chaos cannot magnify rounding.
Python is far slower, so it takes only some of the steps of long episodes.
"""

import traceback
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from neuroevo.base.types import Floats, Indices, Mask
from neuroevo.checks import InputError
from neuroevo.problems.control.dynamics import Dynamics, Scenario
from neuroevo.problems.control.frozen_functions import Copies
from neuroevo.problems.control.teams import Team

#: The evenly spread steps that Python takes for a reported number, and for a check during a search.
FOR_A_RESULT, FOR_A_SEARCH = 1000, 50
# They are chosen from 100 times as many recorded steps, which may take up to 2,000,000 floats.
_CHOICE, _MAX_RECORDED = 100, 2_000_000
_FIRST_DUE = 1000  # This counts candidates. A check costs as much as a few of them.
_TOLERANCE = 1e-5
# About six of the steps that differ are examined, each from 32 nearby states.
_EXAMINED, _NEARBY = 6, 32


class Schedule:
    """Decides when a simulation's episodes are replayed. All samples of a problem share one.

    Attributes:
        reported: The seeds and the greatest length of each of a run's last reported evaluations.
    """

    def __init__(self) -> None:
        self._runs, self._candidates, self._due = 0, 0, _FIRST_DUE
        self.reported = deque[tuple[Sequence[int], int]](maxlen=10)

    @contextmanager
    def in_a_run(self) -> Iterator[None]:
        self._runs, self._candidates, self._due = self._runs + 1, 0, _FIRST_DUE
        self.reported.clear()
        try:
            yield
        finally:
            self._runs, self._candidates = self._runs - 1, 0

    def steps_due(self, candidates: int, is_score: bool) -> int:
        """Count these candidates, and return how many steps of the best one are to be replayed.

        A search is checked each time that it has grown fourfold. So is a loop of the user's that
        calls `evaluate`, after its first calls.
        """
        self._candidates += candidates
        if not self._runs and (is_score or self._candidates <= 10):
            return FOR_A_RESULT
        if self._candidates < self._due:
            return 0
        self._due = 4 * self._candidates
        return FOR_A_SEARCH


def replay(team: Team, scenario: Scenario, longest: int, steps: int) -> None:
    """Play a team of one candidate again, and compare about `steps` of its steps with Python's.

    `longest` is the greatest length that an episode is expected to have.
    """
    from neuroevo.problems.control.kernel_play import play_compiled

    dynamics = scenario.dynamics
    width = dynamics.layout.reward + 2
    room = max(2, min(_CHOICE * steps, _MAX_RECORDED // width))
    rows = min(max(longest, 1), room) + 1
    team = team._replace(seeds=team.seeds[: max(1, room // (rows - 1))])
    starts = scenario.starts(team.seeds)
    played = play_compiled(team, starts, (rows, width))
    slots, lengths = played.traces[0], played.lengths[0]
    # A long episode keeps its last steps. The oldest row gives only the state before the next.
    episode, step = np.nonzero(np.arange(rows - 1) < lengths[:, None])
    step += np.maximum(lengths - (rows - 1), 0)[episode]
    if not len(step):
        return
    after = slots.reshape(-1, width).take(episode * rows + step % rows, axis=0)
    # The chosen steps shift from one episode to the next, so that together they cover every moment.
    is_chosen = (step - step[0] + episode) % -(-len(step) // steps) == 0
    is_chosen[_at_extremes(after)] = True
    episode, step, after = episode[is_chosen], step[is_chosen], after[is_chosen]
    before = slots[episode, (step - 1) % rows, : dynamics.state_size]
    before[step == 0] = np.array(starts.states)[episode[step == 0]]
    compare(dynamics, before, after)


def _at_extremes(slots: Floats) -> Indices:
    """Find the steps into and out of each number's least and greatest value, or its first NaN.

    That is where functions leave their domains, whole numbers overflow and rare rewards are paid.
    """
    extremes = np.unique([(x.argmin(), x.argmax()) for x in map(np.ascontiguousarray, slots.T)])
    extremes = extremes[:: 1 + len(extremes) // 100]
    return np.minimum([*extremes, *(extremes + 1)], len(slots) - 1)


def compare(dynamics: Dynamics, states: Floats, slots: Floats) -> None:
    """Raise unless Python's step gives each slot from its state, as nearly as rounding allows."""
    inputs = np.hstack([states, slots[:, dynamics.state_size : dynamics.layout.observation]])
    outputs = np.delete(slots, np.s_[dynamics.state_size : dynamics.layout.observation], axis=1)
    with np.errstate(all="ignore"):
        expected, errors = _in_python(dynamics, inputs)
        typical = np.median(np.nan_to_num(np.abs(outputs), nan=0, posinf=0), axis=0)
        allowed = _TOLERANCE * typical + 1e-12
        if not np.allclose(outputs, expected, _TOLERANCE, allowed, equal_nan=True):
            allowed += _TOLERANCE * _size_of_singles(dynamics)
        differs = ~np.isclose(outputs, expected, _TOLERANCE, allowed, equal_nan=True)
        differs[list(errors)] = True
        suspects = np.flatnonzero(differs.any(axis=1))
        for row in suspects[:: 1 + len(suspects) // _EXAMINED]:
            explained = _explained_by_rounding(dynamics, inputs[row], outputs[row], allowed)
            if explained[differs[row]].any():
                continue
            state, action, _ = np.split(inputs[row], dynamics.layout[:2])
            place = f"from the state {state.tolist()} with the action {action.tolist()}"
            if error := errors.get(row):
                line = traceback.extract_tb(error.__traceback__)[-1]
                raise InputError(
                    f"In Python, the simulation raises {error!r} {place} (in {line.filename}, line "
                    f"{line.lineno}). Compiled code goes on there with a number that means "
                    "nothing. Mend that line."
                ) from error
            column = differs[row].argmax()
            names = ["state"] * dynamics.state_size + ["observation"] * dynamics.inputs
            raise InputError(
                f"Compiled, the simulation gives other numbers than in Python: {place}, the "
                f"{[*names, 'reward', 'end'][column]} has {outputs[row, column]:.9g} and not "
                f"{expected[row, column]:.9g}. Whole numbers are the usual cause: compiled, 10**-3 "
                "is 0, and they overflow at 2**63. Write floats, or give compiled=False."
            )


def _in_python(dynamics: Dynamics, inputs: Floats) -> tuple[Floats, dict[int, Exception]]:
    """Step from each row of state, action and noise. Return the outputs, and any errors by row."""
    (action, noise, _, _), outputs, errors = dynamics.layout, [], {}
    for row, given in enumerate(inputs.tolist()):
        try:
            state, reward, done = dynamics.stepped(
                tuple(given[:action]), given[action:noise], given[noise:]
            )
            outputs.append((*state, *dynamics.observed(state), reward, done))
        except Exception as error:
            outputs.append((np.nan,) * (action + dynamics.inputs + 2))
            errors[row] = error
    return np.array(outputs), errors


def _size_of_singles(dynamics: Dynamics) -> float:
    """Return the size of the simulation's largest float32 number, or 0 if it has none.

    NumPy keeps their products with floats in float32, where compiled code goes on in float64.
    """
    copies = Copies()
    copies.of((dynamics.step, dynamics.observe))
    values = [x.value for x in copies.fixed.values()]
    singles = [
        x for x in values if isinstance(x, np.ndarray | np.generic) and x.dtype == np.float32
    ]
    sizes = [max(1, np.abs(x).max(initial=0, where=np.isfinite(x))) for x in singles]
    return float(max(sizes, default="float32" in copies.names))


def _explained_by_rounding(
    dynamics: Dynamics, inputs: Floats, outputs: Floats, allowed: Floats
) -> Mask:
    """Say for each compiled output whether Python gives it from inputs that differ very little.

    A last digit can decide a comparison, or grow within a step that has many substeps. Inputs that
    are whole numbers stay as they are, since they are counters and choices, free of rounding.
    """
    nudges = np.random.default_rng(0).uniform(-1e-6, 1e-6, (_NEARBY, len(inputs)))
    is_whole = (inputs == np.round(inputs)) & (np.abs(inputs) < 1e15)
    nearby, errors = _in_python(dynamics, inputs * (1 + nudges * ~is_whole))
    nearby = np.delete(nearby, list(errors), axis=0)
    if len(nearby) < 2:
        return np.zeros(len(outputs), bool)
    # The median gap is 0 for a jump between two values, and large only where outcomes scatter.
    gaps = np.nan_to_num(np.median(np.diff(np.sort(nearby, axis=0), axis=0), axis=0), posinf=0)
    is_near = np.isclose(nearby, outputs, _TOLERANCE, allowed + 100 * gaps, equal_nan=True)
    return np.asarray(is_near.any(axis=0))
