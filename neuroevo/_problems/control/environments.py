"""Playing a population's episodes side by side, with one batched forward pass for each step."""

import queue
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from neuroevo._network.activations import activate
from neuroevo._network.calling import called
from neuroevo._network.evolvable import Evolvable
from neuroevo._network.network import Network
from neuroevo._types import Floats, Indices
from neuroevo.checks import InputError

_MAX_AT_ONCE, _DEFAULT_STEPS = 256, 10_000


class Environments:
    """Copies of one environment, reused between generations, and the meaning of its spaces."""

    def __init__(
        self, env: str | Callable[..., Any], options: Mapping[str, Any], max_steps: int | None
    ) -> None:
        try:
            import gymnasium
        except ImportError:
            raise InputError("Control needs Gymnasium: pip install '.[control]'.") from None
        if not isinstance(env, str) and not callable(env):
            raise InputError(f"env must be an id or a function that makes one, not {env!r}.")
        self._idle: queue.SimpleQueue[Any] = queue.SimpleQueue()
        try:
            # A spec, unlike an id, also works in a worker that has not registered it.
            first = env(**options) if callable(env) else gymnasium.make(env, **options)
        except gymnasium.error.Error as error:
            raise InputError(f"Cannot make the environment {env!r}: {error}") from None
        self._source = env if callable(env) else gymnasium.spec(first.spec.id)
        self._options = {**options} if callable(env) else {**options, "disable_env_checker": True}
        if max_steps and not callable(env):
            self._options["max_episode_steps"] = max_steps
        limit = getattr(first.spec, "max_episode_steps", None)
        self.max_steps = max_steps or limit or _DEFAULT_STEPS
        self._seen, self._acted = first.observation_space, first.action_space
        first.close()
        self._discrete = isinstance(self._acted, gymnasium.spaces.Discrete)
        if not (self._discrete or isinstance(self._acted, gymnasium.spaces.Box)):
            raise InputError(f"Actions must be Discrete or a Box, not {self._acted}. Wrap them.")
        if not self._seen.is_np_flattenable:
            raise InputError(f"Observations must have a fixed size, unlike {self._seen}.")
        self._boxed = isinstance(self._seen, gymnasium.spaces.Box)
        self.bounded = not self._discrete and self._acted.is_bounded()
        self.sizes = tuple(int(gymnasium.spaces.flatdim(x)) for x in (self._seen, self._acted))

    @contextmanager
    def borrowed(self, count: int) -> Iterator[list[Any]]:
        envs = [self._one() for _ in range(count)]
        yield envs
        for env in envs:
            self._idle.put(env)

    def _one(self) -> Any:
        import gymnasium

        try:
            return self._idle.get_nowait()
        except queue.Empty:
            if callable(self._source):
                return self._source(**self._options)
            return gymnasium.make(self._source, **self._options)

    def observed(self, observations: Sequence[Any]) -> Floats:
        """Network inputs, (observations, inputs). Discrete parts are one-hot."""
        if not self._boxed:
            from gymnasium.spaces import flatten

            observations = [flatten(self._seen, observation) for observation in observations]
        return np.array(observations, dtype=float).reshape(len(observations), -1)

    @property
    def output(self) -> str:
        """The output function of a network that has none of its own."""
        return "tanh" if self.bounded else "identity"

    def outputs(self, network: Evolvable, inputs: Floats) -> Floats:
        if isinstance(network, Network):
            return network(inputs)
        return activate(self.output, called(network, inputs))

    def actions(self, network: Evolvable, outputs: Floats) -> Any:
        space = self._acted
        if self._discrete:
            return (space.start + outputs.argmax(axis=1)).tolist()
        values = outputs.reshape(-1, *space.shape)
        output = network.output if isinstance(network, Network) else self.output
        if self.bounded and output == "tanh":
            values = space.low + (values + 1) / 2 * (space.high - space.low)
        return np.clip(values, space.low, space.high).astype(space.dtype)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_idle": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _idle=queue.SimpleQueue())


def play(
    environments: Environments, seeds: list[int], network: Evolvable, block: Indices, genes: Floats
) -> tuple[Floats, int]:
    """Each candidate's mean return over the episodes with these seeds, and the steps taken."""
    returns, steps = np.empty(len(genes) * len(seeds)), 0
    for start in range(0, len(returns), _MAX_AT_ONCE):
        games = np.arange(start, min(start + _MAX_AT_ONCE, len(returns)))
        weights = np.tile(network.weights, (len(games), 1))
        weights[:, block] = genes[games // len(seeds)]
        with environments.borrowed(len(games)) as envs:
            first = [
                env.reset(seed=seeds[k % len(seeds)])[0] for env, k in zip(envs, games, strict=True)
            ]
            returns[games], taken = _to_the_end(environments, envs, first, network, weights)
        steps += taken
    return returns.reshape(len(genes), len(seeds)).mean(axis=1), steps


def _to_the_end(
    environments: Environments,
    envs: list[Any],
    seen: list[Any],
    network: Evolvable,
    weights: Floats,
) -> tuple[Floats, int]:
    returns, playing, steps = [0.0] * len(envs), list(range(len(envs))), 0
    live = np.flatnonzero(network.mask)
    players = (
        [] if isinstance(network, Network) else [network.with_genes(live, x[live]) for x in weights]
    )
    for _ in range(environments.max_steps):
        inputs = environments.observed(seen)
        if isinstance(network, Network):
            outputs = _outputs(network, weights, inputs)
        else:
            rows = zip(playing, inputs, strict=True)
            outputs = np.vstack([environments.outputs(players[k], x[None]) for k, x in rows])
        sound = np.asarray(np.isfinite(outputs).all(axis=1))
        outputs[~sound] = 0.0
        seen, going_on = [], []
        for place, action in enumerate(environments.actions(network, outputs)):
            game = playing[place]
            if not sound[place]:
                returns[game] = np.nan
                continue
            observation, reward, terminated, truncated, _ = envs[game].step(action)
            returns[game] += float(reward)
            steps += 1
            if not (terminated or truncated):
                seen.append(observation)
                going_on.append(place)
        if not going_on:
            break
        if len(going_on) < len(playing):
            playing, weights = [playing[place] for place in going_on], weights[going_on]
    return np.array(returns), steps


def _outputs(network: Network, weights: Floats, inputs: Floats) -> Floats:
    """Row k of the inputs through the network with row k of the weights."""
    values = np.empty((len(inputs), sum(network.sizes)))
    values[:, : network.sizes[0]] = inputs
    with np.errstate(all="ignore"):
        for layer in network.layers:
            matrices = weights[:, layer.genes].reshape(len(weights), layer.width, -1)
            sums = (matrices[:, :, :-1] * values[:, None, layer.sources]).sum(axis=2)
            function = network.output if layer is network.layers[-1] else network.activation
            values[:, layer.units] = activate(function, sums + matrices[:, :, -1])
    return values[:, layer.units]
