"""A user's MuJoCo model and functions as a Gymnasium environment, in plain Python."""

import copy
import os
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import mujoco
import numpy as np
from gymnasium.envs.mujoco import MujocoEnv
from gymnasium.spaces import Box

from neuroevo.base.arrays import one_number
from neuroevo.base.types import Floats
from neuroevo.checks import InputError

#: The places in `data.warning` that count the resets of a diverged state.
DIVERGED = [int(getattr(mujoco.mjtWarning, f"mjWARN_BAD{x}")) for x in ("QPOS", "QVEL", "QACC")]


class Design(NamedTuple):
    """All that defines a robot's episodes. `Robot` describes the fields."""

    model: Any
    frame_skip: int
    start_noise: float
    reset: Callable[..., object] | None
    observe: Callable[[Any], Any]
    reward: Callable[[Any], Any]
    done: Callable[[Any], Any]

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle  # The functions may be copies, which have no name to import.

        return _loaded, (cloudpickle.dumps(tuple(self)),)


def _loaded(pickled: bytes) -> Design:
    return Design(*pickle.loads(pickled))


def model_of(given: Any) -> Any:
    """Return a new `MjModel` from a file's path, MJCF text or another model."""
    if isinstance(given, mujoco.MjModel):
        return copy.copy(given)
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"model must be an MJCF file, its text or an MjModel, not {given!r}.")
    is_text = str(given).lstrip().startswith("<")
    if not (is_text or Path(given).expanduser().is_file()):
        raise InputError(f"There is no file {str(given)!r}. Give an MJCF file's path, or its text.")
    try:
        if is_text:
            return mujoco.MjModel.from_xml_string(given)
        return mujoco.MjModel.from_xml_path(str(Path(given).expanduser()))
    except ValueError as error:
        name = "the model" if is_text else repr(str(given))
        raise InputError(f"MuJoCo cannot load {name}: {str(error).strip()}") from None


class RobotEnvironment(MujocoEnv):  # type: ignore[misc]
    """A robot behind Gymnasium's interface. Each step's info holds the `MjData` itself as "data".

    An episode whose state diverges ends with a reward of NaN.
    """

    def __init__(self, design: Design, render_mode: str | None = None) -> None:
        self._design = design
        modes, rate = ["human", "rgb_array"], 1 / (design.model.opt.timestep * design.frame_skip)
        self.metadata = {"render_modes": modes, "render_fps": round(rate)}
        # Pictures come from the model's first camera, or else from where all of it is in view.
        stat, camera = design.model.stat, 0 if design.model.ncam else -1
        view = {"distance": 4 * stat.extent, "lookat": stat.center.copy(), "elevation": -15.0}
        pictures = {"camera_id": camera, "default_camera_config": view}
        # Gymnasium wants a file that exists, but another machine need not have the model's.
        super().__init__(__file__, design.frame_skip, None, render_mode, **pictures)
        is_limited = self.model.actuator_ctrllimited[:, None]
        limits = np.where(is_limited, self.model.actuator_ctrlrange, [-np.inf, np.inf])
        self.action_space = Box(*limits.astype(np.float32).T)
        self.observation_space = Box(-np.inf, np.inf, self.reset(seed=0)[0].shape, np.float64)

    def _initialize_simulation(self) -> tuple[Any, Any]:
        model = copy.copy(self._design.model)
        model.vis.global_.offwidth = max(model.vis.global_.offwidth, self.width)
        model.vis.global_.offheight = max(model.vis.global_.offheight, self.height)
        return model, mujoco.MjData(model)

    def reset_model(self) -> Floats:
        model, data, noise = self.model, self.data, self._design.start_noise
        if model.nkey:
            mujoco.mj_resetDataKeyframe(model, data, 0)
        shift, push = self.np_random.uniform(-noise, noise, (2, model.nv))
        mujoco.mj_integratePos(model, data.qpos, shift, 1.0)  # This keeps quaternions of length 1.
        data.qvel += push
        if self._design.reset:
            self._design.reset(data, self.np_random)
        mujoco.mj_forward(model, data)
        return self._observation()

    def step(self, action: Any) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        self.do_simulation(action, self.frame_skip)
        data, design = self.data, self._design
        if data.warning.number[DIVERGED].any():
            return self._observation(), np.nan, True, False, {"data": data}
        observation, reward = self._observation(), one_number("reward", design.reward(data))
        has_ended = bool(one_number("done", design.done(data)))
        return observation, reward, has_ended, False, {"data": data}

    def _observation(self) -> Floats:
        given = self._design.observe(self.data)
        try:
            parts = given if isinstance(given, tuple | list) else [given]
            if all(x is not None for x in parts):
                return np.concatenate([np.ravel(x) for x in parts], dtype=float)
        except (TypeError, ValueError):
            pass
        raise InputError(f"observe must return a tuple of numbers and arrays, not {given!r}.")
