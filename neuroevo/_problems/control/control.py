"""Controlling a Gymnasium environment."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from neuroevo import checks
from neuroevo._network.calling import ends_of
from neuroevo._network.evolvable import Evolvable
from neuroevo._network.network import Network
from neuroevo._problems.base import Problem
from neuroevo._problems.control.episodes import Environments, play
from neuroevo._problems.scores import Scorer, Scores
from neuroevo._problems.workers import in_parts, network_scores_in_parts
from neuroevo._stored import stored
from neuroevo._types import Floats, Indices
from neuroevo.checks import InputError

# Training never uses an episode whose seed is below this, so `score` sees only new ones.
_FIRST_TRAINING_SEED = 2**24


@stored("Control", options=("env", "episodes", "max_steps", "env_options", "n_jobs"))
class Control(Problem):
    """Minus the mean return of a network that maps observations to actions. Needs Gymnasium.

    A discrete action is the largest output. Continuous ones are tanh outputs, stretched to the
    action space; any other output function is clipped to it. All of a generation plays the same
    episodes, and every generation new ones.

    Args:
        env: A Gymnasium id, or a function that makes an environment.
        episodes: Episodes in one evaluation.
        max_steps: The longest episode. By default the environment's limit, or else 10,000.
        env_options: Keywords for `gymnasium.make`, or for the function.
        n_jobs: Processes that share a population; -1 for one on each core.

    Attributes:
        inputs, outputs: The first and last layer sizes that a network needs.
    """

    noisy = True
    _loss_is_minus_return = True

    def __init__(
        self,
        env: str | Callable[..., Any],
        *,
        episodes: int = 1,
        max_steps: int | None = None,
        env_options: Mapping[str, Any] | None = None,
        n_jobs: int = 1,
    ) -> None:
        self.env, self.env_options = env, dict(env_options or {})
        self.episodes = checks.integer("episodes", episodes, at_least=1, at_most=10_000)
        if max_steps is not None:
            max_steps = checks.integer("max_steps", max_steps, at_least=1)
        self.max_steps, self.n_jobs = max_steps, checks.jobs("n_jobs", n_jobs)
        self._environments = Environments(env, self.env_options, max_steps)
        self.inputs, self.outputs = self._environments.sizes
        self._seeds = [_FIRST_TRAINING_SEED + k for k in range(self.episodes)]

    def prepare(self, network: Any) -> Any:
        inputs, outputs = ends_of(network)
        if (inputs, outputs) != (self.inputs, self.outputs):
            raise InputError(
                f"{self!r} needs {self.inputs} inputs and {self.outputs} outputs, but the network "
                f"has {inputs} and {outputs}. Change its first and last sizes."
            )
        if not isinstance(network, Network) or network.output is not None:
            return network
        return network.replace(output=self._environments.output)

    def sample(self, rng: Generator) -> Self:
        return self._playing(rng.integers(_FIRST_TRAINING_SEED, 2**31, self.episodes).tolist())

    def block_scorer(self, network: Evolvable, block: Indices) -> Scorer:
        part = functools.partial(play, self._environments, self._seeds, network, block)

        def score(genes: Floats) -> Scores:
            returns, steps = zip(*in_parts(part, genes, self.n_jobs), strict=True)
            work = {"episodes": len(genes) * len(self._seeds), "steps": sum(steps)}
            return Scores(-np.concatenate(returns), work)

        # A subclass that builds on this gets plain losses from a call.
        return Scorer(score, len(block), self)

    def network_scores(self, networks: Sequence[Any]) -> Scores:
        return network_scores_in_parts(self, networks)

    def score(self, network: Evolvable, episodes: int = 100) -> float:
        """The mean return over the episodes with seeds 0, 1, ..., which training never uses."""
        count = checks.integer("episodes", episodes, at_least=1, at_most=_FIRST_TRAINING_SEED)
        return -self._playing(list(range(count))).evaluate(network)

    def action(self, network: Evolvable, observation: Any) -> Any:
        """What the network does on seeing this, in the form that `env.step` takes."""
        network, environments = self.prepare(network), self._environments
        outputs = environments.outputs(network, environments.observed([observation]))
        return environments.actions(network, outputs)[0]

    def _playing(self, seeds: list[int]) -> Self:
        other = copy.copy(self)
        other._seeds = seeds
        return other

    def __repr__(self) -> str:
        return f"<Control {getattr(self.env, '__name__', self.env)}>"
