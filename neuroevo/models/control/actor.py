"""A network of any kind, acting step by step with its memory."""

import math
from typing import Any

import numpy as np

from neuroevo.base.types import Floats
from neuroevo.checks import InputError
from neuroevo.kernels.lazy import can_compile
from neuroevo.models.control.actions import default_output, mapped, mapping_of
from neuroevo.models.control.spaces import Space
from neuroevo.models.control.whole import WholePolicy
from neuroevo.networks.activations import activate
from neuroevo.networks.evolvable import Evolvable
from neuroevo.networks.network import bits_of
from neuroevo.networks.scaling import Scaling, as_table


class Actor:
    """Turns observations into actions. It uses the `scaling` given, and not the network's own.

    Attributes:
        memory, state: All that it keeps from step to step. The kernel uses `memory`. Without a
            kernel, `state` holds the episode's own copy of the network, and that copy's memory.
        moments: Since `reset`, the sums of the inputs' distances from their means, and of the
            squares of those; (2, inputs).
        whole: For a network with `bits`, the arithmetic of its C export.
    """

    def __init__(
        self, network: Any, scaling: Scaling | None, observations: Space, actions: Space
    ) -> None:
        self._network: Evolvable = network
        self._observations, self._actions, self._inputs = observations, actions, observations.units
        self._output = network.output_or(default_output(actions))
        self._scaling = as_table(scaling, self._inputs)
        self._mapping = mapping_of(actions, self._output)
        self._observation, self._action = np.empty(self._inputs), np.empty(len(self._mapping))
        self.moments = np.zeros((2, self._inputs))
        self.memory = np.zeros(0)
        self.state: Any = None
        self._kernel: Any = None
        self.whole = WholePolicy(network, scaling, actions) if bits_of(network) else None
        if network.has_link_list() and can_compile():
            from neuroevo.kernels.acting import act, controller_of

            links = network.link_list()
            self._kernel, self.memory = act, np.zeros(links.n_values)
            arrays = self._observation, self.memory, self.moments, self._action
            controller = controller_of(links, self._scaling, self._mapping)
            self._arguments = links.weights, controller, *(x[..., None] for x in arrays)

    def reset(self) -> None:
        self.memory[:], self.moments[:], self.state = 0.0, 0.0, None

    def act(self, observation: Any) -> Any:
        """Return the action, or None if an output is not finite."""
        return self.act_on_inputs(self._observations.flattened(observation))

    def act_on_inputs(self, inputs: Floats) -> Any:
        """Do as `act` does, for an observation that has been flattened."""
        if len(inputs) != self._inputs:
            raise InputError(f"An observation must have {self._inputs} values, not {len(inputs)}.")
        self._observation[:] = inputs
        is_sound = self._kernel(*self._arguments) if self._kernel else self._act_plainly(inputs)
        return self._actions.formed(self._action) if is_sound else None

    def _act_plainly(self, observation: Floats) -> bool:
        with np.errstate(all="ignore"):
            distances = observation - self._scaling[0]
            self.moments += distances, distances**2
            if self.whole:
                self._action[:] = action = self.whole.real_action(observation)
                return math.isfinite(action.sum() + 0 * observation.sum())
            inputs = (distances * self._scaling[1])[None]
            player, memory = self.state or (self._network.copy_for_episode(), None)
            sums, memory = player.raw_step(inputs, memory)
            self.state = player, memory
            outputs = activate(self._output, sums)[0]
            self._action[:] = mapped(outputs, self._mapping)
        return bool(np.isfinite(outputs).all())


def keeps_own_state(network: Evolvable, inputs: Floats) -> bool:
    """Say whether a call on these inputs, (inputs,), changes what the network gives next."""
    if not network.may_carry_memory():
        return False
    used = network.copy_for_episode()
    first, second = (used.sums_for_rows(inputs[None]) for _ in range(2))
    return not np.array_equal(first, second, equal_nan=True)
