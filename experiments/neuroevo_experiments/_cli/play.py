"""The command `neuroevo play`, which lets a policy play episodes and may film the first."""

import argparse
import json
import os
import sys
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from neuroevo import Episodic, InputError, Policy, checks
from neuroevo_experiments._cli.games import is_built, named_game
from neuroevo_experiments._cli.loading import load_one
from neuroevo_experiments._plots.film import film, is_film
from neuroevo_experiments._words import number


def run(arguments: argparse.Namespace) -> None:
    """Play the episodes, write any film, and print the returns."""
    policy, gif = load_one(arguments.model), arguments.gif and Path(arguments.gif)
    if not isinstance(policy, Policy):
        raise InputError(f"{arguments.model} is a model for data. Use neuroevo predict.")
    if gif and (gif.is_dir() or gif.suffix.lower() != ".gif"):
        raise InputError(f"--gif must name a file that ends in .gif, not {gif}.")
    if gif and gif.exists() and not (arguments.force or is_film(gif)):
        raise InputError(f"{gif} exists already. Name another file, or give --force to replace it.")
    episodes = checks.integer("--episodes", arguments.episodes, at_least=1, at_most=1_000_000)
    first = checks.integer("--seed", arguments.seed, at_least=0)
    game = _game(policy, arguments.env, dict(arguments.env_option))
    seeds = range(first, first + (episodes if game.noisy else 1))
    returns, steps = (x.tolist() for x in game.play(policy, seeds))
    if not np.isfinite(returns).all():
        raise InputError("The policy's outputs or its rewards are not finite in some episodes.")
    if gif:
        for driver in ("SDL_VIDEODRIVER", "SDL_AUDIODRIVER"):  # pygame needs no screen for this.
            os.environ.setdefault(driver, "dummy")
        with closing(game.environment(render=True)) as env:
            cut_at = film(env, policy, first, gif)
        part = f"the first {cut_at:,} steps of " if cut_at else ""
        print(f"Wrote {gif}: {part}an episode with seed {first}.", file=sys.stderr)
    if arguments.json:
        print(json.dumps({"mean": np.mean(returns), "returns": returns, "steps": steps}, indent=2))
    else:
        print(
            f"Return: {number(float(np.mean(returns)))} on average over {len(returns):,} episodes, "
            f"from {number(min(returns))} to {number(max(returns))}"
            if len(returns) > 1
            else f"Return: {number(returns[0])}"
        )


def _game(policy: Policy, env: str | None, options: dict[str, Any]) -> Episodic:
    if env is None and policy.env is None:
        raise InputError("The policy does not name its task. Give --env ID or --env module:name.")
    if env is None and ":" in str(policy.env):  # Only the user may have code imported.
        raise InputError(f"Its task is in a module. To import that, give --env {policy.env!r}.")
    if env not in (None, policy.env) or (env and is_built(env)):
        return named_game(str(env), options)
    return named_game(str(policy.env), policy.env_options | options, max_steps=policy.max_steps)
