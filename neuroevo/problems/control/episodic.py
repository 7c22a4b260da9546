"""The base class of problems whose loss comes from episodes."""

from __future__ import annotations

import copy
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import closing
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
from neuroevo.problems.control.measures import mean_measures
from neuroevo.problems.control.python_play import Arena
from neuroevo.problems.control.teams import REPORT, SCORE, SEARCH, Played, Team
from neuroevo.problems.evaluator import Evaluator, OnWorkers
from neuroevo.problems.learning import LearningProblem
from neuroevo.problems.scores import Scorer, Scores

# Training never uses an episode whose seed is below this, so `score` sees only new ones.
_FIRST_TRAINING_SEED = 2**24
#: The attributes of `Episodic` that the digests of its subclasses leave out.
DERIVED = ("episode_seeds", "_measure_names", "_evaluator_options")
# Release 0.2 kept these options under private names, which its stored digests spell out.
_DIGESTED_AS_PRIVATE = ("normalize", "compiled", "training_options", "training_reward")


class Episodic(LearningProblem, OnWorkers):
    """The base class of all control problems, whose loss is minus a network's mean return.

    All candidates of a generation play the same episodes, and every generation plays new ones.
    If an action is a choice, the largest output makes the choice. If an action is a number, a tanh
    output is stretched to the action's range, and any other output function is clipped to it.

    Args:
        episodes: The number of episodes in one evaluation.
        normalize: Whether to use observation normalisation, as `Control` describes it.
        compiled: Whether the search may play its episodes in compiled code.
        n_jobs: The number of threads that share a population, or of processes if the search is not
            compiled. -1 uses every core.
        measures: A function that returns a dict of numbers for each episode, or None for no
            measures. Each subclass says what the function is given.

    Attributes:
        inputs, outputs: The sizes that a network's first and last layers need.
        episode_seeds: The seeds of the episodes that an evaluation plays. `sample` draws new ones.
    """

    loss_is_minus_return = True
    # The purpose of a sample's episodes decides where they are played and how they are checked.
    played_for = SEARCH
    _observations: Space
    _actions: Space

    def __init__(
        self, episodes: int, normalize: bool, compiled: bool, n_jobs: int, measures: Any = None
    ) -> None:
        self.episodes = checks.integer("episodes", episodes, at_least=1, at_most=10_000)
        self.set_workers(n_jobs)
        self.normalize = checks.flag("normalize", normalize)
        self.compiled = checks.flag("compiled", compiled)
        self.measures, self._measure_names = measures, dict[str, None]()
        first = _FIRST_TRAINING_SEED
        self.episode_seeds: Sequence[int] = range(first, first + episodes)

    def digested_settings(self, settings: dict[str, Any]) -> dict[str, Any]:
        return {"_" * (name in _DIGESTED_AS_PRIVATE) + name: x for name, x in settings.items()}

    def _set_spaces(self, observations: Space, actions: Space) -> None:
        self._observations, self._actions = observations, actions
        self.inputs, self.outputs = observations.units, actions.units

    @abstractmethod
    def environment(self, *, render: bool = False) -> Any:
        """Return a new environment to play by hand, with Gymnasium's `reset`, `step` and `close`.

        Args:
            render: Whether the environment's method `render` should give a picture, as an array of
                shape (height, width, 3).
        """

    @abstractmethod
    def _play(self, team: Team) -> Played:
        """Play each of the team's candidates in each of its episodes."""

    def _first_inputs(self) -> Floats:
        """Return a network's inputs as an episode begins, which show how large observations are."""
        return np.zeros(self.inputs)

    @property
    def is_compiled(self) -> bool:
        """Whether a search runs compiled, for a `Network` or `Graph` with built-in activations."""
        return self.compiled and can_compile()

    @property
    def has_cheap_steps(self) -> bool:
        """Whether a search's steps cost about as little as its networks do, unlike MuJoCo's.

        :meta private:
        """
        return self.is_compiled

    def _plays_in_kernels(self, network: Evolvable, purpose: int) -> bool:
        return self.is_compiled and network.has_link_list()

    def _made_for(self) -> tuple[Any, ...]:
        """Return the `env`, `env_options` and `max_steps` by which a policy names its task."""
        return ()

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
        """Fit a module to the observations. An array keeps its shape, and all else is flattened."""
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
        sample = copy.copy(self.sample(rng))
        sample.played_for = REPORT
        return sample

    def _playing(self, seeds: Sequence[int], purpose: int) -> Self:
        other = copy.copy(self)
        other.episode_seeds, other.played_for = seeds, purpose
        return other

    def block_scorer(self, network: Evolvable, block: Indices) -> Scorer:
        def score(genes: Floats) -> Scores:
            return self._team_scores(self._team(network, block, genes, self.played_for))

        # A subclass that adds a penalty gets bare losses from a call, and keeps all the rest.
        return Scorer(score, len(block), self)

    def _team_scores(self, team: Team) -> Scores:
        is_measured = self.measures is not None and team.purpose != SCORE
        played = self._play(team._replace(needs_moments=self.normalize, needs_measures=is_measured))
        work = {"episodes": played.lengths.size, "steps": int(played.lengths.sum())}
        seen = self._seen(team, played) if self.normalize else []
        if team.purpose != SCORE and (self._measure_names or np.count_nonzero(played.measures)):
            is_measured = True  # A vector reward gives measures without being asked.
        measures = mean_measures(played, self._measure_names) if is_measured else {}
        broken = np.argwhere(played.failures).tolist() if self.may_fail() else ()
        failed = {k: played.failures[k, episode] for k, episode in broken}
        losses, lengths = -self._returns(played).mean(axis=1), played.lengths.mean(axis=1)
        return Scores(losses, work, seen, measures, failed=failed, lengths=lengths)

    def first_rewards(self, network: Evolvable, episodes: int, rng: Generator) -> Floats:
        """Return the reward that training gives the first step of each of some new episodes.

        :meta private:
        """
        team = self._on_new_episodes(network, episodes, rng)
        return np.asarray(self._play_first_steps(team, 1).returns[0])

    def first_observations(self, network: Evolvable, steps: int, rng: Generator) -> Scores:
        """Play the first steps of a new episode, and return their `work` and what was `seen`.

        :meta private:
        """
        team = self._on_new_episodes(network, 1, rng)._replace(needs_moments=True)
        played = self._play_first_steps(team, steps)
        work = {"episodes": 1, "steps": int(played.lengths.sum())}
        return Scores(-played.returns[:, 0], work, _statistics(played, team.scaling))

    def _on_new_episodes(self, network: Evolvable, episodes: int, rng: Generator) -> Team:
        seeds = rng.integers(_FIRST_TRAINING_SEED, 2**31, episodes).tolist()
        return self._team_of(self.prepare(network))._replace(seeds=seeds)

    def _play_first_steps(self, team: Team, steps: int) -> Played:
        arena = Arena(lambda: closing(self.environment()), steps, seeds_globals=True)
        return arena.play(team, Evaluator())

    def observing(self) -> Self:
        """Return a copy whose `Scores.seen` hold the observations' statistics, for `learn`.

        :meta private:
        """
        other = copy.copy(self)
        other.normalize = other.noisy = True
        return other

    def _seen(self, team: Team, played: Played) -> list[Scaling]:
        if team.graphs is None or self.has_cheap_steps:
            return _statistics(played, team.scaling)
        # Gymnasium plays graphs one by one. The same order of sums gives MuJoCo's the same bits.
        each = (Played(*(x[None] for x in own)) for own in zip(*played, strict=True))
        return [x for own in each for x in _statistics(own, team.scaling)]

    def _team(self, network: Evolvable, block: Indices, genes: Floats, purpose: int) -> Team:
        scaling, spaces = self._scaling_for(network), (self._observations, self._actions)
        # Whatever is reported of a module is played by the module itself, and not by its twin.
        if purpose == SEARCH and self.compiled:
            output = str(network.output_or(default_output(self._actions)))
            if layered := network.layered_twin(output):
                network, block = layered[0], layered[1][block]
        return Team(network, block, genes, self.episode_seeds, purpose, scaling, *spaces)

    def _team_of(self, network: Evolvable, purpose: int = SEARCH) -> Team:
        """Return the team whose only candidate is this prepared network."""
        block = np.flatnonzero(network.mask)
        return self._team(network, block, network.weights[None, block], purpose)

    def network_scores(self, networks: Sequence[Any]) -> Scores:
        graphs = prepared_together(networks, self) if is_scored_as(Episodic, self) else None
        if graphs and self._plays_in_kernels(graphs.like, self.played_for):
            genes = np.empty((len(graphs), 0))
            team = self._team(graphs.like, np.empty(0, np.intp), genes, self.played_for)
            return self._team_scores(team._replace(graphs=graphs))
        in_kernels = all(self._plays_in_kernels(network, self.played_for) for network in networks)
        if in_kernels and self.has_cheap_steps:
            return super().network_scores(networks)
        return self.scores_one_by_one(networks)

    @property
    def is_learning(self) -> bool:
        return self.normalize

    def _scaling_for(self, network: Evolvable) -> Scaling | None:
        """Return the run's statistics, or else those that the network has from an earlier run."""
        if network.has_scaling_layer():
            return None  # A layer of the module applies statistics already.
        return (self.learned if self.normalize else None) or network.observation_scaling()

    def learn(self, seen: list[Any], network: Any) -> Scaling | None:
        known = [x for x in (self._scaling_for(network), *seen) if x is not None]
        return pooled(known) if known else None

    def learn_within_step(self, seen: list[Any], network: Any) -> None:
        """Update the statistics now, so that a training does not fit ones that then change."""
        if type(self).learn is Episodic.learn:  # A subclass is promised whole generations.
            self.learned = self.learn(seen, network)
            seen.clear()

    def attach_learned(self, network: Evolvable) -> Evolvable:
        return network.with_observation_scaling(self._scaling_for(network))

    def score(self, network: Evolvable, episodes: int = 100) -> float:
        """Return a network's mean return on episodes that training never uses. Higher is better.

        The return is the sum of the environment's own rewards, without any change for training.

        Args:
            network: The network to test, such as `result.network`.
            episodes: The number of episodes. Their seeds are 0, 1, 2 and so on.
        """
        count = checks.integer("episodes", episodes, at_least=1, at_most=_FIRST_TRAINING_SEED)
        return -self._playing(range(count), SCORE).evaluate(self.prepare(network))

    def play(self, policy: Policy, seeds: Sequence[int]) -> tuple[Floats, Indices]:
        """Play one episode for each seed, in the way that `score` does.

        Args:
            policy: The `Policy` that acts, from the method `policy` or from `load`.
            seeds: The episodes' seeds, which are whole numbers from 0.

        Returns:
            Each episode's return and its number of steps, as two arrays of shape (seeds,). A return
            is NaN if the network's outputs were not finite.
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
        scaling = policy.network.observation_scaling()
        team = self._team_of(policy.network, SCORE)._replace(seeds=seeds, scaling=scaling)
        played = self._play(team._replace(observations=observations, actions=actions))
        return played.returns[0], played.lengths[0]

    def policy(self, network: Evolvable) -> Policy:
        """Return a `Policy`, which you can call, save and export without this problem.

        Args:
            network: The trained network. The policy keeps its observation statistics.
        """
        network = self.attach_learned(self.prepare(network))
        policy = Policy(network, self._observations, self._actions, *self._made_for())
        policy.usual_observation = np.nan_to_num(self._first_inputs(), posinf=0, neginf=0).tolist()
        return policy

    def action(self, network: Evolvable, observation: Any) -> Any:
        """Return the action that a network takes, in the form that the environment's `step` needs.

        Args:
            network: A network without memory. For a network with memory, use `policy`.
            observation: One observation, as the environment gives it.
        """
        action = self.policy(network)(observation)
        inputs = self._observations.flattened(observation)
        if network.carries_memory() or keeps_own_state(network, inputs):
            raise InputError("This network has memory, which action would lose. Use its policy.")
        return action


def _statistics(played: Played, scaling: Scaling | None) -> list[Scaling]:
    """Return the statistics of the observations acted on, without episodes that broke down."""
    with np.errstate(all="ignore"):
        sound = np.isfinite(played.returns) & np.isfinite(played.moments).all(axis=(2, 3))
        count = int(played.lengths[sound].sum())
        shift, square = played.moments[sound].sum(axis=0) / count
    if not (count and np.all(square < 1e150)):
        return []
    mean = as_table(scaling, len(shift))[0] + shift
    return [Scaling(mean, np.maximum(square - shift**2, 0), count)]
