"""The command `neuroevo train --env`, which trains a policy on a control task."""

import argparse
import functools
import json
import sys
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from neuroevo import (
    Episodic,
    InputError,
    Members,
    Result,
    StrategyLike,
    TensorBoard,
    as_strategy,
    checks,
    evolve,
    make_strategy,
)
from neuroevo_experiments._cli.games import is_built, named_game
from neuroevo_experiments._cli.outputs import members_lines, save_training
from neuroevo_experiments._tasks.games import BUILT_IN, network_of
from neuroevo_experiments._words import listed, number
from neuroevo_experiments._workers.cluster import client_of
from neuroevo_strategies import Auto, Coached

_STRATEGY, _HIDDEN, _TEST_EPISODES = "auto", [16], 100
# One episode misleads a search. On a compiled twin, more cost next to nothing.
_CHEAP_EPISODES = 8
_CONNECT_SECONDS = 3


def train_policy(arguments: argparse.Namespace, strategy: StrategyLike | None, out: Path) -> str:
    """Train a policy, print its summary and save it. Return lines that name the saved files."""
    if strategy is None or isinstance(strategy, Auto | Coached):
        strategy = make_strategy(strategy or _STRATEGY, scale=arguments.normalize is not False)
    game, hidden, recurrent = _game(arguments, strategy), arguments.hidden, arguments.recurrent
    _check_workers(arguments, game)
    if hidden is None and as_strategy(strategy).grows_units:
        hidden, recurrent = [], False  # The strategy grows its own units, and their memory.
    sizes = [game.inputs, *(_HIDDEN if hidden is None else hidden), game.outputs]
    network = network_of(sizes, recurrent, bias=not arguments.no_bias, bits=arguments.bits)
    x = "steps" if arguments.total_steps else "evaluations"
    result = evolve(
        strategy,
        network,
        game,
        seed=arguments.seed,
        callbacks=[TensorBoard(arguments.tensorboard, x)] if arguments.tensorboard else [],
        progress=True,
        **_limits(arguments),
    )
    if not np.isfinite(result.loss):
        raise InputError(f"No policy had a finite return in {arguments.env}.")
    members = Members.of(result.archive or result.front)
    summary = _summary(arguments, game, result) | {"members": len(members)}
    print(json.dumps(summary, indent=2) if arguments.json else _in_words(summary))
    policy = game.policy(result.network)
    # Only the command knows the name of this environment.
    if policy.env is None and not is_built(arguments.env):
        policy.env, policy.max_steps = arguments.env, arguments.max_steps
        policy.env_options = dict(arguments.env_option)
    again = f" --env {arguments.env}" if ":" in arguments.env else ""
    histories = {arguments.strategy or _STRATEGY: result.history}
    saved = save_training(out, policy, members, histories, {}, x)
    return f"{saved}\nTo watch it: neuroevo play {out}{again} --gif {out / 'play.gif'}"


def _limits(arguments: argparse.Namespace) -> dict[str, Any]:
    limits = {name: getattr(arguments, name) for name in ("budget", "max_seconds", "total_steps")}
    if arguments.total_steps is not None:
        checks.integer("--total-steps", arguments.total_steps, at_least=1)
    if arguments.target_return is not None:
        limits["target_loss"] = -checks.number("--target-return", arguments.target_return)
    return limits


def _game(arguments: argparse.Namespace, strategy: StrategyLike) -> Episodic:
    if arguments.scheduler is not None and arguments.jobs is not None:
        raise InputError("Give either --jobs or --scheduler: a cluster has its own workers.")
    make = functools.partial(
        named_game,
        arguments.env,
        dict(arguments.env_option),
        training_options=dict(arguments.training_option),
        max_steps=arguments.max_steps,
        n_jobs=arguments.jobs,
        executor=arguments.scheduler,
        timeout=arguments.timeout,
        retries=arguments.retries,
    )
    normalize, episodes = arguments.normalize, arguments.episodes
    game = make(normalize=normalize, episodes=episodes)
    if arguments.env in BUILT_IN or is_built(arguments.env):
        return game
    if normalize is None:  # Auto and Coached scale the observations themselves.
        normalize = not isinstance(strategy, Auto | Coached) and not _is_scaled(game)
    if episodes is None and _has_cheap_steps(arguments, game):
        episodes = _CHEAP_EPISODES
    return make(normalize=normalize, episodes=episodes)


def _has_cheap_steps(arguments: argparse.Namespace, game: Episodic) -> bool:
    return game.has_cheap_steps and not arguments.bits  # No kernel plays in whole numbers.


def _check_workers(arguments: argparse.Namespace, game: Episodic) -> None:
    """Refuse a scheduler that does not answer, and say if the task will use no workers."""
    if arguments.scheduler is not None:
        client_of(arguments.scheduler, _CONNECT_SECONDS).close()
    flags = [
        f"--{x}" for x in ("scheduler", "timeout", "retries") if vars(arguments)[x] is not None
    ]
    if flags and _has_cheap_steps(arguments, game):
        print(
            f"neuroevo: note: the search plays a compiled copy of {arguments.env} in this process, "
            f"which is quicker than any worker. Only the final scores use {listed(flags)}.",
            file=sys.stderr,
        )


def _is_scaled(game: Episodic) -> bool:
    """Say whether every observation's declared limit is from 1 to 100 in size."""
    from gymnasium.spaces import flatten_space

    with closing(game.environment()) as env:
        box = flatten_space(env.observation_space)
    sizes = np.abs(np.array([box.low, box.high], dtype=float)).max(axis=0)
    return bool(np.all((sizes >= 1) & (sizes <= 100)))


def _summary(arguments: argparse.Namespace, game: Episodic, result: Result[Any]) -> dict[str, Any]:
    episodes = _TEST_EPISODES if game.noisy else 1
    idle = result.network.replace(init="zeros").initialized()
    goal, solved = arguments.target_return, result.status == "target"
    reached = None if goal is None else solved and -result.loss >= goal
    if reached and game.has_success_test:  # Either of the two may have ended the run.
        solved = game.is_solved_by(result.network)
    return {
        "env": arguments.env,
        "test_episodes": episodes,
        "test_score": game.score(result.network, episodes),
        "baseline_score": game.score(idle, episodes),
        "solved": solved if game.has_success_test else None,
        "reached_target_return": reached,
        "status": result.status,
        "evaluations": result.evaluations,
        "failed": result.failed,
        "steps": result.counts["steps"],
        "weights": result.network.n_weights,
        "topology": result.network.topology,
        "bits": arguments.bits,
        "normalized": result.network.scaling is not None,
        "notes": [result.message] if result.message else [],
    }


def _in_words(summary: dict[str, Any]) -> str:
    count = summary["test_episodes"]
    where = f"on average over {count} new episodes" if count > 1 else "in its one episode"
    verdict = {
        None: "",
        True: "; it passed the success test",
        False: "; it failed the success test",
    }
    target = {
        None: "",
        True: "; training reached the target return",
        False: "; training ended short of the target return",
    }
    failed = f" ({summary['failed']:,} failed)" if summary["failed"] else ""
    scaled = ", on scaled observations" if summary["normalized"] else ""
    bits = f" of {summary['bits']} bits" if summary["bits"] else ""
    return "\n".join(
        [
            *summary["notes"],
            f"\nTask:    {summary['env']}{verdict[summary['solved']]}",
            f"Return:  {number(summary['test_score'])} {where}; "
            f"all weights at 0 give {number(summary['baseline_score'])}",
            f"Work:    {summary['evaluations']:,} evaluations{failed}, {summary['steps']:,} steps"
            f"{target[summary['reached_target_return']]}",
            f"Network: {summary['topology']}, {summary['weights']:,} links{bits}{scaled}",
            *members_lines(summary["members"]),
        ]
    )
