"""How a seed becomes an episode of a simulation, for the kernels and for playing by hand."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from neuroevo.base.types import Floats
from neuroevo.checks import InputError
from neuroevo.problems.control.dynamics import Dynamics, Starts, State, numbers

_MAX_DRAWS = 100_000_000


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
