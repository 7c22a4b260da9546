"""Giving compiled code the addresses of MuJoCo's functions, and of one environment's arrays."""

import ctypes
import functools
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

import mujoco
import numpy as np
from numpy.typing import NDArray

from neuroevo.base.types import Floats
from neuroevo.kernels.episodes import RAISED, World
from neuroevo.kernels.physics import ACTION, ENGINE, compiled_clock, compiled_frames
from neuroevo.kernels.simd import LANES
from neuroevo.problems.control._mujoco.robot_environment import DIVERGED
from neuroevo.problems.control.environments import SPARE_SEED

_FUNCTIONS = "mj_step", "mj_rnePostConstraint", "mj_getState", "mjb_apply"
_lock, _clocks = threading.Lock(), list[int | None]()


class Rules(Protocol):
    """A task's compiled step, which takes slots as `kernels/physics.py` describes them."""

    @property
    def needs_forces(self) -> bool:
        """Whether the step may read what `mj_rnePostConstraint` computes."""

    def step(self) -> Any:
        """Return the C function. The first call in a process compiles it."""

    def record(self, env: Any) -> NDArray[Any]:
        """Return what the step needs to know of this unwrapped environment."""


@functools.cache
def _library() -> ctypes.CDLL | None:
    """Return the library that the bindings have loaded, if it is in its usual place."""
    folder = Path(mujoco.__file__).parent
    files = [*folder.glob("libmujoco.*"), *folder.glob("mujoco.dll")]
    return ctypes.CDLL(str(files[0])) if files else None


def _address(struct: Any) -> Any:
    return getattr(struct, "_address", None)  # The bindings have no public way to it.


def can_be_wired(env: Any) -> bool:
    """Say whether this MuJoCo shows compiled code the way to an unwrapped environment's physics."""
    has_addresses = all(isinstance(_address(x), int) for x in (env.model, env.data))
    has_functions = all(hasattr(_library(), name) for name in _FUNCTIONS[:-1])
    return has_addresses and has_functions and env.data.qpos.dtype == np.float64


@contextmanager
def without_timers() -> Iterator[None]:
    """Stop the clock by which MuJoCo times each stage of a step, which can cost half of that step.

    The clock belongs to the process. It is replaced and never removed, since another thread may be
    about to call it. The last block to end puts it back.
    """
    library: Any = _library()
    clock, stopped = ctypes.c_void_p.in_dll(library, "mjcb_time"), compiled_clock().address
    with _lock:
        _clocks.append(clock.value)
        clock.value = stopped
    try:
        yield
    finally:
        with _lock:
            before = _clocks.pop()
            if clock.value == stopped:
                clock.value = before


@functools.cache
def _empty_model() -> Any:
    return mujoco.MjModel.from_xml_string('<mujoco><size memory="1K"/></mujoco>')


def _batch_for(owner: object) -> int:
    """Make a batch that lives as long as its owner, or return 0 if this MuJoCo has no batches.

    It holds one empty simulation, and serves only to catch errors in `mjb_apply`.
    """
    library: Any = _library()
    if not hasattr(library, "mjb_apply"):
        return 0
    options = (ctypes.c_int * 64)()  # This leaves room for an `mjBatchConfig` that has grown.
    library.mjb_defaultConfig(options)
    options[0] = 1  # It starts no threads.
    library.mjb_makeBatch.restype = ctypes.c_void_p
    batch = library.mjb_makeBatch(ctypes.c_void_p(_address(_empty_model())), 1, options, None, 0)
    if batch:
        weakref.finalize(owner, library.mjb_deleteBatch, ctypes.c_void_p(batch))
    return batch or 0


class Wired:
    """One copy of an environment, with the records through which compiled code reaches it.

    Attributes:
        env: The unwrapped environment.
        world: The kernels' view of it. An episode must `begin` just before they play it.
    """

    def __init__(self, env: Any, rules: Rules, episodes: int = 1, max_steps: int = 1) -> None:
        self.env = env = env.unwrapped
        self._step, data = rules.step(), env.data
        found = (getattr(_library(), name, 0) for name in _FUNCTIONS)
        step, forces, *others = (ctypes.cast(x, ctypes.c_void_p).value or 0 for x in found)
        functions = compiled_frames().address, step, forces if rules.needs_forces else 0, *others
        addresses = _address(env.model), _address(data), _batch_for(self), data.ctrl.ctypes.data
        faults = [data.warning.number[k:].ctypes.data for k in DIVERGED]
        fields = *functions, *addresses, faults, len(data.ctrl), env.frame_skip
        self._records, seen = (
            (np.array([fields], ENGINE), rules.record(env)),
            ACTION + len(data.ctrl),
        )
        slots = np.zeros((episodes, seen + env.observation_space.shape[0] + 2))
        slots[:, :ACTION] = [record.ctypes.data for record in self._records]
        no_noise = np.empty((episodes, 0, 0))
        self.world = World(self._step.address, ACTION, seen, seen, max_steps, slots, no_noise)

    def begin(self, episode: int, seed: int) -> None:
        """Reset the environment, and put the first observation in the episode's slot."""
        self.world.first_slots[episode, self.world.observation : -2] = self.env.reset(seed=seed)[0]

    def stepped(self, action: Floats) -> Floats:
        """Take one compiled step, and return the observation, the reward and the outcome."""
        slots, step = np.repeat(self.world.first_slots[0, :, None], LANES, 1), self._step.ctypes
        slots[ACTION : self.world.observation, 0] = action
        step(slots.ctypes.data_as(step.argtypes[0]), 1)
        return slots[self.world.observation :, 0]


def first_difference(
    plain: Any, wired: Wired, steps: int, act: Callable[[Floats], Any] | None = None
) -> str:
    """Step two unwrapped copies of an environment, one compiled, and say how they first differ.

    Both get the same actions, which are random by default. The text is empty if they agree.
    """
    choose = act or functools.partial(next, _random_actions(plain.action_space))
    observation = plain.reset(seed=SPARE_SEED)[0]
    wired.begin(0, SPARE_SEED)
    for step in range(1, steps + 1):
        action = choose(observation)
        observation, reward, has_ended, *_ = plain.step(action)
        found, expected = wired.stepped(action), np.array([*observation, reward, has_ended])
        if found[-1] == RAISED:
            return f"step {step} raises an error"
        if np.isnan(found[-2]) and plain.data.warning.number[DIVERGED].any():
            break
        # Python may compute in float32 where compiled code has float64.
        differs = ~np.isclose(found, expected, rtol=1e-5, atol=1e-6, equal_nan=True)
        for k in np.flatnonzero(differs):
            name = [*["observation"] * len(observation), "reward", "end"][k]
            return f"in step {step}, the {name} has {found[k]:.9g} and not {expected[k]:.9g}"
        if has_ended:
            break
    return ""


def _random_actions(space: Any) -> Iterator[Floats]:
    rng, (low, high) = (
        np.random.default_rng(0),
        np.nan_to_num([space.low, space.high], True, 0, 1, -1),
    )
    while True:
        yield np.asarray(rng.uniform(low, high), np.float32)
