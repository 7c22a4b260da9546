"""A policy, and its file."""

from __future__ import annotations

import json
from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neuroevo import checks
from neuroevo.checks import InputError
from neuroevo.models.control.actor import Actor
from neuroevo.models.control.export import PolicyExport
from neuroevo.models.control.spaces import Space
from neuroevo.models.control.whole import WholePolicy, WholePolicyExport
from neuroevo.networks.evolvable import ends_of
from neuroevo.networks.fixed_point import checked_wholes
from neuroevo.networks.network import bits_of
from neuroevo.storage.archive import Arrays, write_archive
from neuroevo.storage.networks import model_version, pack_network, unpack_network


class Policy:
    """A trained controller, which you call with an observation to get an action.

    A policy holds a network, its observation normalisation, the meaning of its actions, and any
    memory. Get one from `problem.policy(network)` or from `load`, and call `reset` before each
    episode.

    Attributes:
        network: The network. Its `scaling` holds the observation normalisation, if there is any.
        observations: The observation space, which says how an observation becomes inputs.
        actions: The action space, which says how the network's outputs become an action.
        env: The id of the environment that the policy was made for, or None if it has no id.
        env_options: The keyword arguments with which that environment was made.
        max_steps: The limit on an episode's steps that the problem was given, or None.

    >>> from neuroevo import DoublePole, Network
    >>> policy = DoublePole().policy(Network([6, 1], weights=[0, 0, 0, 0, 0, 0, 100]))
    >>> policy.reset()
    >>> policy([0, 0, 0.1, 0, 0, 0])
    array([10.])
    """

    # One real observation, around which a float32 export is tried if there are no statistics.
    usual_observation: list[float] | None = None

    def __init__(
        self,
        network: Any,
        observations: Space,
        actions: Space,
        env: str | None = None,
        env_options: Mapping[str, Any] | None = None,
        max_steps: int | None = None,
    ) -> None:
        if ends_of(network) != (observations.units, actions.units):
            raise InputError(f"{network!r} does not fit these observations and actions.")
        if not np.isfinite(network.weights).all():
            raise InputError("A policy's weights must be finite.")
        self.network, self.observations, self.actions = network, observations, actions
        self.env, self.env_options, self.max_steps = env, dict(env_options or {}), max_steps
        self._actor = Actor(network, network.observation_scaling(), observations, actions)

    def reset(self) -> None:
        """Clear the network's memory, for the start of a new episode."""
        self._actor.reset()

    def __call__(self, observation: Any) -> Any:
        """Return the action for one observation, in the form that the environment's `step` takes.

        Args:
            observation: One raw observation, as the environment gives it. It must be finite.
        """
        try:
            inputs = self.observations.flattened(observation)
            if np.count_nonzero(np.isfinite(inputs)) < len(inputs):
                raise ValueError("it is not finite.")  # Refuse it before it can spoil the memory.
            action = self._actor.act_on_inputs(inputs)
        except (TypeError, ValueError, LookupError) as error:
            hint = ""
            if isinstance(observation, tuple) and any(isinstance(x, dict) for x in observation):
                hint = " An environment's reset gives a pair; pass its first item."
            raise InputError(f"Cannot act on {observation!r}: {error}{hint}") from error
        if action is None:
            raise InputError(f"The network's outputs are not finite after seeing {observation!r}.")
        return action

    def whole_inputs(self, observation: Any) -> NDArray[np.int32]:
        """Convert an observation to the int32 inputs of the C export of a network with `bits`.

        Args:
            observation: One raw observation, as the environment gives it.

        Returns:
            An int32 array of the shape (inputs,).
        """
        form = self._whole().scaler.form
        self(observation)  # This checks the observation.
        return form.whole(self.observations.flattened(observation)).astype(np.int32)

    def whole_outputs(self, inputs: ArrayLike) -> NDArray[np.int32]:
        """Return exactly the action of the C export of a network with `bits`, to test a device.

        `Model.whole_outputs` describes the arithmetic. A policy also looks its output function up
        in a table, as the C file does, and so does every episode of a control problem. Calling the
        network itself applies that function to the exact sums in floating point.

        Args:
            inputs: The whole numbers that `whole_inputs` returns, (inputs,), or several such
                observations, (observations, inputs).

        Returns:
            An int32 array with the numbers of the action, or of one action for each observation.
        """
        whole = self._whole()
        return whole.action(checked_wholes(inputs, self.observations.units)).astype(np.int32)

    def _whole(self) -> WholePolicy:
        if self._actor.whole is None:
            raise InputError("This policy computes in floating point. Give its network bits.")
        return self._actor.whole

    def save(self, path: str | PathLike[str]) -> None:
        """Save the policy to a file that `neuroevo.load` reads without the problem or Gymnasium.

        Args:
            path: The file to write, usually ending in ".npz". An existing file is replaced.
        """
        layout, arrays = pack_network(self.network)
        made_for = {name: getattr(self, name) for name in ("env", "env_options", "max_steps")}
        try:
            json.dumps(made_for)
        except TypeError:  # The id alone would name another environment.
            made_for = {}
        spaces = {"observations": self.observations, "actions": self.actions}
        policy = {name: space.plain() for name, space in spaces.items()} | made_for
        header = {"network": layout, "policy": policy, "usual": self.usual_observation}
        write_archive(path, "model", max(2, model_version(layout)), header, arrays)

    def export(
        self,
        path: str | PathLike[str],
        format: str,
        *,
        name: str | None = None,
        float32: bool = False,
        force: bool = False,
    ) -> None:
        """Write the policy as one file that runs without neuroevo.

        The file includes the scaling, and describes its own inputs and outputs. A network with
        `bits` can be written only as C, which then computes in whole numbers.

        Args:
            path: The file to write. An earlier export or an empty file there is replaced.
            format: "c" for C99, "python" for Python that needs no packages, or "onnx".
            name: The prefix of the names in a C file, as in `cart_act`. None means "neuroevo".
            float32: Whether C or ONNX computes in single precision. The export is refused if that
                would change the actions.
            force: Whether to replace a file that is not an export.
        """
        usual = None if self.network.observation_scaling() else self.usual_observation
        parts = self.network, self.observations, self.actions
        export = WholePolicyExport(*parts) if bits_of(self.network) else PolicyExport(*parts, usual)
        export.write(path, format, name, float32, force)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_actor": (self._actor.memory, self._actor.state)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # The actor is built anew, because copying would separate arrays that share their memory.
        vars(self).update(state)
        self._actor = Actor(
            self.network, self.network.observation_scaling(), self.observations, self.actions
        )
        self._actor.memory[:], self._actor.state = state["_actor"]

    def __repr__(self) -> str:
        return f"<Policy {self.network.topology}{f' for {self.env}' if self.env else ''}>"


def unpack_policy(header: Mapping[str, Any], arrays: Arrays) -> Policy:
    """Rebuild a policy from the content of its file, and check it."""
    stored = checks.nested("The policy", dict(header["policy"]))
    observations, actions = (Space.from_plain(stored.pop(x)) for x in ("observations", "actions"))
    if any(len(leaf.low) != leaf.components for leaf in actions.leaves()):
        raise ValueError("an action has no limits")
    if not isinstance(stored.get("env"), str | None):
        raise ValueError("the environment's id is not a text")
    policy = Policy(unpack_network(header["network"], arrays), observations, actions, **stored)
    if header.get("usual"):
        policy.usual_observation = (
            np.array(header["usual"], float).reshape(observations.units).tolist()
        )
    return policy
