"""The command `neuroevo train`, which trains a model on a table or a policy on a task."""

import argparse
import sys
from pathlib import Path

import matplotlib

from neuroevo import InputError, checks, make_strategy
from neuroevo_experiments._cli.outputs import check_folder
from neuroevo_experiments._cli.train_model import train_model
from neuroevo_experiments._cli.train_policy import train_policy


def run(arguments: argparse.Namespace) -> None:
    """Check the flags and the folder, and then train on a table or on a task."""
    matplotlib.use("agg")
    checks.integer("--seed", arguments.seed, at_least=0, at_most=2**32 - 1)
    strategy = arguments.strategy and make_strategy(arguments.strategy)
    _check_flags(arguments)
    check_folder(out := Path(arguments.out), arguments.force)
    saved = (train_policy if arguments.env else train_model)(arguments, strategy, out)
    print(saved, file=sys.stderr if arguments.json else sys.stdout)


def _check_flags(arguments: argparse.Namespace) -> None:
    """Refuse a flag that does not suit the source, which is a table or an environment."""
    if (arguments.data is None) == (arguments.env is None):
        raise InputError("Give either a table, DATA, or a task, --env ID.")
    used = "--env" if arguments.env else "a table"
    for source, flag in arguments.only_for:
        if source != used and getattr(arguments, flag.dest) != flag.default:
            raise InputError(f"{flag.option_strings[0]} is only for training on {source}.")
