"""What every problem with episodes shares."""

from __future__ import annotations

import copy
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from neuroevo import checks
from neuroevo.base.types import Floats, Indices
from neuroevo.checks import InputError
from neuroevo.kernels.lazy import can_compile
from neuroevo.models.control.actions import default_output
from neuroevo.models.control.actor import keeps_own_state
from neuroevo.models.control.policy import Policy
from neuroevo.models.control.spaces import Space
from neuroevo.networks.evolvable import Evolvable, ends_of
from neuroevo.networks.scaling import Scaling, as_table, pooled
from neuroevo.networks.tensors import TensorNetwork
from neuroevo.problems.base import is_scored_as, prepared_together
from neuroevo.problems.control.teams import Played, Team
from neuroevo.problems.learning import LearningProblem
from neuroevo.problems.scores import Scorer, Scores
from neuroevo.problems.workers import network_scores_in_parts

# Training never uses an episode whose seed is below this, so `score` sees only new ones.
_FIRST_TRAINING_SEED = 2**24
#: What episodes are played for: a generation, the reported loss, `score`, or `evaluate`.
SEARCH, REPORT, SCORE, EVALUATE = range(4)


class Episodic(LearningProblem):
    """The base of `Control` and `Simulation`: the loss is minus a network's mean return.

    All of a generation plays the same episodes, and every generation new ones. A choice among
    actions is the largest output. Numbers are tanh outputs, stretched to their range; any other
    output function is clipped to it.

    Attributes:
        inputs, outputs: The first and last layer sizes that a network needs.
    """

    loss_is_minus_return = True
    _observations: Space
    _actions: Space
    _purpose = SEARCH

    def __init__(self, episodes: int, normalize: bool, compiled: bool, n_jobs: int) -> None:
        self.episodes = checks.integer("episodes", episodes, at_least=1, at_most=10_000)
        self.n_jobs = checks.jobs("n_jobs", n_jobs)
        # Private, since a subclass from release 0.1 may have members of these names.
        self._normalize = checks.flag("normalize", normalize)
        self._compiled = checks.flag("compiled", compiled)
        self._seeds: Sequence[int] = range(_FIRST_TRAINING_SEED, _FIRST_TRAINING_SEED + episodes)

    def _set_spaces(self, observations: Space, actions: Space) -> None:
        self._observations, self._actions = observations, actions
        self.inputs, self.outputs = observations.units, actions.units

    @abstractmethod
    def environment(self, *, render: bool = False) -> Any:
        """A new environment to play by hand, with Gymnasium's `reset`, `step` and `close`.

        With `render`, its method of that name gives a picture, (height, width, 3).
        """

    @abstractmethod
    def _play(self, team: Team) -> Played: ...

    @property
    def is_compiled(self) -> bool:
        """Whether a search's episodes are, for a `Network` or `Graph` with built-in activations."""
        return self._compiled and can_compile()

    def _plays_in_kernels(self, network: Evolvable) -> bool:
        return self.is_compiled and network.has_link_list()

    def _made_for(self) -> tuple[Any, ...]:
        """A policy's `env`, `env_options` and `max_steps`."""
        return ()

    def _first_inputs(self) -> Floats:
        """A network's inputs as one episode begins, which show how large the observations are."""
        return np.zeros(self.inputs)

    def _returns(self, played: Played) -> Floats:
        return played.returns

    def prepare(self, network: Any) -> Any:
        if isinstance(network, TensorNetwork):
            network = self._fitted(network)
        inputs, outputs = ends_of(network)
        if (inputs, outputs) != (self.inputs, self.outputs):
            raise InputError(
                f"{self!r} needs {self.inputs} inputs and {self.outputs} outputs, but the network "
                f"has {inputs} and {outputs}. Change its first and last sizes."
            )
        return network.with_default_output(default_output(self._actions))

    def _fitted(self, network: TensorNetwork) -> TensorNetwork:
        """An array of numbers keeps its shape, such as an image's; all else is flat."""
        space = self._observations
        if len(space.shape) < 2 or space.kind == "choice" or space.flatten:
            return network.fitted_to(np.zeros((1, self.inputs)))
        try:
            return network.fitted_to(np.zeros((1, *space.shape)))
        except InputError as error:
            raise InputError(
                f"{error} An observation keeps its shape; nn.Flatten() makes a row of it."
            ) from error

    def sample(self, rng: Generator) -> Self:
        seeds = rng.integers(_FIRST_TRAINING_SEED, 2**31, self.episodes).tolist()
        return self._playing(seeds, SEARCH)

    def final_sample(self, rng: Generator) -> Self:
        sample = self.sample(rng)
        return sample._playing(sample._seeds, REPORT)

    def _playing(self, seeds: Sequence[int], purpose: int) -> Self:
        other = copy.copy(self)
        other._seeds, other._purpose = seeds, purpose
        return other

    def block_scorer(self, network: Evolvable, block: Indices) -> Scorer:
        def score(genes: Floats) -> Scores:
            return self._team_scores(self._team(network, block, genes))

        # A subclass that builds on this gets plain losses from a call.
        return Scorer(score, len(block), self)

    def _team_scores(self, team: Team) -> Scores:
        played = self._play(team)
        work = {"episodes": played.lengths.size, "steps": int(played.lengths.sum())}
        seen = _statistics(played, team.scaling) if self._normalize else []
        return Scores(-self._returns(played).mean(axis=1), work, seen)

    def _team(self, network: Evolvable, block: Indices, genes: Floats) -> Team:
        scaling = self._scaling_for(network)
        # What is reported of a module is always played by the module itself.
        if self._purpose == SEARCH and self._compiled:
            output = str(network.output_or(default_output(self._actions)))
            if layered := network.layered_twin(output):
                network, block = layered[0], layered[1][block]
        return Team(network, block, genes, scaling, self._observations, self._actions)

    def _team_of(self, network: Evolvable) -> Team:
        """The team whose only candidate is this prepared network."""
        block = np.flatnonzero(network.mask)
        return self._team(network, block, network.weights[None, block])

    def network_scores(self, networks: Sequence[Any]) -> Scores:
        graphs = prepared_together(networks, self) if is_scored_as(Episodic, self) else None
        if graphs and self._plays_in_kernels(graphs.like):
            team = self._team(graphs.like, np.empty(0, np.intp), np.empty((len(graphs), 0)))
            return self._team_scores(team._replace(graphs=graphs))
        if all(map(self._plays_in_kernels, networks)):
            return super().network_scores(networks)
        return network_scores_in_parts(self, networks)

    @property
    def is_learning(self) -> bool:
        return self._normalize

    def _scaling_for(self, network: Evolvable) -> Scaling | None:
        """The run's statistics, or else those that the network brings from an earlier run."""
        if network.has_scaling_layer():
            return None  # A layer of the module applies statistics already.
        return (self.learned if self._normalize else None) or network.observation_scaling()

    def learn(self, seen: list[Any], network: Any) -> Scaling | None:
        known = [x for x in (self._scaling_for(network), *seen) if x is not None]
        return pooled(known) if known else None

    def learn_within_step(self, seen: list[Any], network: Any) -> None:
        """Otherwise whole trainings would fit statistics that change under them afterwards."""
        if type(self).learn is Episodic.learn:  # A subclass is promised whole generations.
            self.learned = self.learn(seen, network)
            seen.clear()

    def attach_learned(self, network: Evolvable) -> Evolvable:
        return network.with_observation_scaling(self._scaling_for(network))

    def score(self, network: Evolvable, episodes: int = 100) -> float:
        """The mean return over the episodes with seeds 0, 1, ..., which training never uses."""
        count = checks.integer("episodes", episodes, at_least=1, at_most=_FIRST_TRAINING_SEED)
        return -self._playing(range(count), SCORE).evaluate(self.prepare(network))

    def play(self, policy: Policy, seeds: Sequence[int]) -> tuple[Floats, Indices]:
        """The return and the length of the episode with each seed, played as `score` plays them.

        A return is NaN if the network's outputs were not finite.
        """
        seeds = [checks.integer("seed", seed, at_least=0) for seed in seeds]
        checks.integer("The number of seeds", len(seeds), at_least=1)
        if not isinstance(policy, Policy):
            raise InputError(f"play takes a Policy, not {policy!r}. Give problem.policy(network).")
        inputs, outputs = ends_of(policy.network)
        observations, actions = policy.observations, policy.actions
        sizes = self.inputs, self.outputs, self._actions.components
        if (inputs, outputs, actions.components) != sizes:
            raise InputError(
                f"The policy has {inputs} inputs and {outputs} outputs for {actions.components} "
                f"numbers of action, but {self!r} needs {self.inputs} and {self.outputs} for "
                f"{sizes[2]}. Play it on the task that it was trained for."
            )
        game, scaling = self._playing(seeds, SCORE), policy.network.observation_scaling()
        team = game._team_of(policy.network)
        played = game._play(
            team._replace(scaling=scaling, observations=observations, actions=actions)
        )
        return played.returns[0], played.lengths[0]

    def policy(self, network: Evolvable) -> Policy:
        """The network as something to call, save and export, which needs this problem no more."""
        network = self.attach_learned(self.prepare(network))
        policy = Policy(network, self._observations, self._actions, *self._made_for())
        policy.usual_observation = np.nan_to_num(self._first_inputs(), posinf=0, neginf=0).tolist()
        return policy

    def action(self, network: Evolvable, observation: Any) -> Any:
        """What a network without memory does on seeing this, in the form that `step` takes."""
        action = Episodic.policy(self, network)(observation)
        inputs = self._observations.flattened(observation)
        if network.carries_memory() or keeps_own_state(network, inputs):
            raise InputError("This network has memory, which action would lose. Use its policy.")
        return action


def _statistics(played: Played, scaling: Scaling | None) -> list[Scaling]:
    """Of all the observations that were acted on, but for episodes that ran wild."""
    with np.errstate(all="ignore"):
        sound = np.isfinite(played.returns) & np.isfinite(played.moments).all(axis=(2, 3))
        count = int(played.lengths[sound].sum())
        shift, square = played.moments[sound].sum(axis=0) / count
    if not (count and np.all(square < 1e150)):
        return []
    mean = as_table(scaling, len(shift))[0] + shift
    return [Scaling(mean, np.maximum(square - shift**2, 0), count)]
