"""The command `neuroevo train`, which trains a model on a table or a policy on a task."""

import argparse
import json
import sys
from pathlib import Path

import matplotlib

from neuroevo import InputError, checks, make_strategy
from neuroevo_experiments._cli.inputs import table_at
from neuroevo_experiments._cli.outputs import check_folder, save_training
from neuroevo_experiments._cli.summary import in_words, summary_of
from neuroevo_experiments._cli.train_policy import train_policy
from neuroevo_experiments._plots.convergence import plot_convergence
from neuroevo_experiments._plots.network import plot_network
from neuroevo_experiments._plots.topology import plot_curve
from neuroevo_experiments._tables.examples import examples_of
from neuroevo_experiments._training import train


def run(arguments: argparse.Namespace) -> int:
    """Train, print the summary, save the model and its figures, and return the exit status."""
    matplotlib.use("agg")
    out = Path(arguments.out)
    seed = checks.integer("--seed", arguments.seed, at_least=0, at_most=2**32 - 1)
    strategy = arguments.strategy and make_strategy(arguments.strategy)
    _check_flags(arguments)
    check_folder(out, arguments.force)
    if arguments.env:
        return train_policy(arguments, strategy, out)
    table = table_at(arguments.data, arguments, [arguments.target or ""])
    examples = examples_of(table, arguments.target, arguments.task, arguments.drop, arguments.keep)
    test = (
        table_at(arguments.test, arguments, table.names, usual=table.plain)
        if arguments.test
        else None
    )
    names = "budget", "max_weights", "tolerance", "class_weight"
    options = {name: getattr(arguments, name) for name in names}
    options |= {"strategy": strategy, "hidden_layer_sizes": arguments.hidden}
    training = train(examples, test, seed, verbose=True, **options)
    model, network = training.model, training.model.network
    summary, score = summary_of(examples, training), "accuracy" if model.classes else "R2"
    if arguments.class_weight:
        score = f"weighted {score}"
    print(json.dumps(summary, indent=2) if arguments.json else in_words(summary, score))
    label = arguments.strategy or ("shrink" if training.curve else "openai-es")
    inputs, outputs = model.input_names, model.classes or [model.target]
    figures = {
        "convergence": lambda: plot_convergence({label: training.history}),
        "network": lambda: plot_network(network, input_names=inputs, output_names=outputs),
    }
    if summary["curve"]:
        figures["curve"] = lambda: plot_curve(training.curve, chosen=network, score=score)
    print(save_training(out, model, figures), file=sys.stderr if arguments.json else sys.stdout)
    return 0


def _check_flags(arguments: argparse.Namespace) -> None:
    """Refuse a flag that does not suit the source, which is a table or an environment."""
    if (arguments.data is None) == (arguments.env is None):
        raise InputError("Give either a table, DATA, or a task, --env ID.")
    used = "--env" if arguments.env else "a table"
    for source, flag in arguments.only_for:
        if source != used and getattr(arguments, flag.dest) != flag.default:
            raise InputError(f"{flag.option_strings[0]} is only for training on {source}.")
