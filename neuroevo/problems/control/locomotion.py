"""The rules of Gymnasium's Swimmer, Hopper, HalfCheetah, Walker2d and Ant, for compiled steps."""

import functools
import inspect
import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuroevo.problems.control.environments import Environments

_ANY, _TRIAL_STEPS = (-math.inf, math.inf), 30
# Each task has the count of positions that say where it is, and the limit of observed velocities.
_TASKS = {
    "gymnasium.envs.mujoco.swimmer_v5:SwimmerEnv": (2, math.inf),
    "gymnasium.envs.mujoco.hopper_v5:HopperEnv": (1, 10.0),
    "gymnasium.envs.mujoco.half_cheetah_v5:HalfCheetahEnv": (1, math.inf),
    "gymnasium.envs.mujoco.walker2d_v5:Walker2dEnv": (1, 10.0),
    "gymnasium.envs.mujoco.ant_v5:AntEnv": (2, math.inf),
}
# Each field of the record that comes from an option has its name, and its value in other tasks.
_OPTIONS = {
    "forward_weight": ("forward_reward_weight", 1.0),
    "ctrl_weight": ("ctrl_cost_weight", 0.0),
    "contact_weight": ("contact_cost_weight", 0.0),
    "healthy_reward": ("healthy_reward", 0.0),
    "terminates": ("terminate_when_unhealthy", False),
    "z_range": ("healthy_z_range", _ANY),
    "angle_range": ("healthy_angle_range", _ANY),
    "state_range": ("healthy_state_range", _ANY),
    "force_range": ("contact_force_range", _ANY),
}


class Locomotion(NamedTuple):
    """The `Rules` of one task. `options` has all its keywords, with Gymnasium's defaults."""

    placing: int
    speed_limit: float
    options: Mapping[str, Any]

    @property
    def needs_forces(self) -> bool:
        return "main_body" in self.options

    def step(self) -> Any:
        from neuroevo.kernels.physics import compiled_locomotion

        return compiled_locomotion()

    def record(self, env: Any) -> NDArray[Any]:
        from neuroevo.kernels.physics import LOCOMOTION

        data, options = env.data, self.options
        fields = {field: options.get(*option) for field, option in _OPTIONS.items()}
        fields |= {"qpos": data.qpos.ctypes.data, "nq": data.qpos.size, "x": data.qpos.ctypes.data}
        fields |= {"qvel": data.qvel.ctypes.data, "nv": data.qvel.size, "z_at": 1, "dt": env.dt}
        fields |= {"inputs": env.observation_space.shape[0], "speed_limit": self.speed_limit}
        fields["skipped"] = self.placing * options["exclude_current_positions_from_observation"]
        fields["terminates"] = bool(fields["terminates"])
        fields["costs_in_float32"] = (fields["ctrl_weight"] * np.float32(1)).dtype == np.float32
        if self.needs_forces:  # The ant's range of heights includes its ends.
            fields |= {"cfrc": data.cfrc_ext.ctypes.data, "ncfrc": data.cfrc_ext.size, "z_at": 2}
            fields["x"] = data.body(options["main_body"]).xpos.ctypes.data
            fields["z_range"] = np.nextafter(fields["z_range"], _ANY)
        record = np.zeros(1, LOCOMOTION)
        for field, value in fields.items():
            record[field] = value
        return record


class LocomotionTask:
    """Finds out, when first asked, whether some environments can be stepped in compiled code."""

    def __init__(self, environments: Environments) -> None:
        self._environments = environments

    @functools.cached_property
    def rules(self) -> Locomotion | None:
        """Their rules, or None unless those give Gymnasium's own results in a short trial."""
        environments, spec = self._environments, self._environments.spec
        if spec is None or spec.additional_wrappers or str(spec.entry_point) not in _TASKS:
            return None
        from neuroevo.problems.control._mujoco.wiring import Wired, can_be_wired, first_difference

        with environments.borrowed() as env:
            if env.render_mode == "human" or not can_be_wired(env.unwrapped):
                return None
            known = inspect.signature(type(env.unwrapped)).parameters.items()
            options = {name: x.default for name, x in known if x.default is not x.empty}
            options |= {name: x for name, x in env.spec.kwargs.items() if name in options}
            rules = Locomotion(*_TASKS[spec.entry_point], options)
            with suppress(TypeError, ValueError), environments.borrowed() as plain:
                if not first_difference(plain.unwrapped, Wired(env, rules), _TRIAL_STEPS):
                    return rules
        return None
