"""A simulation's steps, as plain Python or compiled, and how a seed becomes an episode of them."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, NoReturn, TypeAlias

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from neuroevo.base.types import Floats
from neuroevo.checks import InputError
from neuroevo.models.control.spaces import Space

State: TypeAlias = tuple[float, ...]

_MAX_DRAWS = 100_000_000


class Starts(NamedTuple):
    """Episodes that are ready for the kernels.

    Attributes:
        states: The first state of each episode.
        noise: The draws for all their steps, (episodes, max_steps, draws). Its shape gives the
            longest episode even where a step has no draws.
    """

    dynamics: Dynamics
    states: Sequence[State]
    noise: Floats


class Layout(NamedTuple):
    """The places at which the parts of a slot begin.

    A slot is one row of numbers through which the kernels and a compiled step talk. It holds the
    state, the action, the noise, the observation, the reward and the outcome, in that order.
    """

    action: int
    noise: int
    observation: int
    reward: int


class Dynamics:
    """The functions `step` and `observe` of `Simulation`, with the sizes of what they give.

    Args:
        example: Any state, which shows the sizes.
        checked: Whether compiled code raises as Python does, which keeps it from using vectors.

    Stored digests of `Simulation`'s subclasses hold this class's name and all its attributes.
    """

    def __init__(
        self,
        step: Callable[..., Any],
        observe: Callable[[State], Any] | None,
        actions: Space,
        example: State,
        noise: int = 0,
        checked: bool = True,
    ) -> None:
        self.step, self.observe, self.actions, self.noise = step, observe, actions, noise
        self.state_size, self._checked = len(example), checked
        self.inputs = len(numbers("observe", observe(example)) if observe else example)
        sizes = self.state_size, actions.components, noise, self.inputs
        self.layout = Layout(*np.cumsum(sizes).tolist())
        self._compiled: Any = None

    def observed(self, state: State) -> State:
        return numbers("observe", self.observe(state), self.inputs) if self.observe else state

    def stepped(
        self, state: State, action: Iterable[float], noise: Sequence[float]
    ) -> tuple[State, float, bool]:
        """Take a step in Python, and return the next state, the reward and whether it has ended."""
        given: Any = numbers("An action", action, self.layout.noise - self.layout.action)
        if not self.actions.shape:
            given = int(given[0]) if self.actions.kind == "choice" else given[0]
        extra = [tuple(noise)] if self.noise else []
        outcome = self.step(state, given, *extra)
        if not isinstance(outcome, tuple) or len(outcome) != 3:
            raise InputError(f"step must return (state, reward, done), not {outcome!r}.")
        if isinstance(outcome[1], tuple | list | np.ndarray) and np.size(outcome[1]) > 1:
            raise InputError(
                f"step must return one number as its reward, not {outcome[1]!r}. For several "
                "objectives, add each one's running sum to the state, and report those by measures."
            )
        (reward, done) = numbers("step's reward and done", outcome[1:])
        return numbers("step's state", outcome[0], self.state_size), reward, bool(done)

    def slot(self, state: State) -> Floats:
        slot = np.zeros(self.layout.reward + 2)
        slot[: self.state_size], slot[self.layout.observation : -2] = state, self.observed(state)
        return slot

    def compiled(self) -> Any:
        """Return the C function that advances slots. The first call compiles it."""
        if self._compiled is None:
            from neuroevo.problems.control.step_compiler import compiled_step

            self._compiled = compiled_step(
                self.step, self.observe, self.actions, self.layout, self._checked
            )
        return self._compiled

    def advanced(self, slot: Floats) -> Floats:
        """Return a slot as the compiled step leaves it."""
        from neuroevo.kernels.simd import LANES

        slots, function = np.repeat(slot[:, None], LANES, axis=1), self.compiled().ctypes
        function(slots.ctypes.data_as(function.argtypes[0]), LANES)
        return slots[:, 0]

    def raise_as_in_python(self, slot: Floats) -> NoReturn:
        """Take a failed step again in Python, since compiled code cannot say what it raised."""
        state, action, noise, _ = np.split(slot, self.layout[:3])
        self.observed(self.stepped(tuple(state.tolist()), action, noise.tolist())[0])
        raise InputError(
            f"The compiled step raised an error at the state {state} and the action {action}, "
            "where Python raises none. Give compiled=False to run it as Python."
        )

    def __getstate__(self) -> dict[str, Any]:
        import cloudpickle  # The functions may be copies, which have no name to import.

        return {"pickled": cloudpickle.dumps({**vars(self), "_compiled": None})}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(pickle.loads(state["pickled"]))


def numbers(source: str, values: Any, count: int | None = None) -> State:
    """Return what a user's function gave as a tuple of floats, which must have `count` if given."""
    try:
        found = tuple(map(float, values))
    except (TypeError, ValueError):
        found = ()
    if not found or len(found) != (count or len(found)):
        wanted = f"{count} number{'s' if count > 1 else ''}" if count else "numbers"
        raise InputError(f"{source} must give a tuple of {wanted}, not {values!r}.")
    return found


class Scenario(NamedTuple):
    """All that defines episodes. A seed's generator draws the first state, and then the noise."""

    reset: Callable[[Generator], Sequence[float]]
    dynamics: Dynamics
    max_steps: int

    def start(self, rng: Generator) -> State:
        return numbers("reset", self.reset(rng), self.dynamics.state_size)

    def starts(self, seeds: Sequence[int]) -> Starts:
        self.check_noise(len(seeds))
        states, noise = [], np.empty((len(seeds), self.max_steps, self.dynamics.noise))
        for seed, draws in zip(seeds, noise, strict=True):
            states.append(self.start(rng := np.random.default_rng(seed)))
            rng.standard_normal(out=draws)
        return Starts(self.dynamics, states, noise)

    def check_noise(self, episodes: int) -> None:
        if (draws := episodes * self.max_steps * self.dynamics.noise) > _MAX_DRAWS:
            raise InputError(
                f"Episodes x max_steps x noise is {draws:,}; the limit is {_MAX_DRAWS:,}. Use "
                "fewer or shorter episodes."
            )


class SimulatedEnvironment:
    """A simulation behind Gymnasium's interface, in plain Python. `state` may be read and set."""

    metadata = {"render_fps": 50}  # noqa: RUF012
    state: State

    def __init__(self, scenario: Scenario, draw: Callable[[Any, State], object] | None = None):
        self._scenario, self._draw, self._dynamics = scenario, draw, scenario.dynamics

    def reset(self, *, seed: int | None = None) -> tuple[Floats, dict[str, Any]]:
        self._rng, self._steps = np.random.default_rng(seed), 0
        self.state = self._scenario.start(self._rng)
        return np.array(self._dynamics.observed(self.state)), {}

    def step(self, action: Any) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        if not hasattr(self, "_rng"):
            raise InputError("Call reset before the first step.")
        noise = self._rng.standard_normal(self._dynamics.noise).tolist()
        self.state, reward, done = self._dynamics.stepped(self.state, np.ravel(action), noise)
        self._steps += 1
        is_late = self._steps >= self._scenario.max_steps
        return np.array(self._dynamics.observed(self.state)), reward, done, is_late, {}

    def render(self) -> NDArray[np.uint8]:
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure

        if self._draw is None:
            raise InputError("Pictures of a Simulation need its argument draw.")
        canvas: Any = FigureCanvasAgg(Figure((6, 4), dpi=80))
        self._draw(canvas.figure.add_subplot(), self.state)
        canvas.draw()
        return np.array(canvas.buffer_rgba())[:, :, :3]

    def close(self) -> None:
        pass
