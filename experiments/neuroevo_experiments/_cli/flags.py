"""The flags of every subcommand. This module imports nothing heavy, so that --help is quick."""

import json
import math
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from collections.abc import Callable

# A function that adds a flag, as `ArgumentParser.add_argument` does.
_Add = Callable[..., object]

_MODEL = "a model.npz, or the folder that 'neuroevo train' wrote"
_JSON = "print the results as JSON"
_TRAIN_USAGE = """%(prog)s DATA --out DIR [options]
       %(prog)s --env ID --out DIR [options]"""
_TRAIN = """\
The command prints the test score, and saves model.npz and two figures in DIR.
If the strategy returns a front or an archive, that is saved as members.npz.

examples:
  neuroevo train iris.csv --target species --out run
  neuroevo train iris.csv --max-weights 10 --bits 4 --out tiny
  neuroevo train --env CartPole-v1 --out cartpole"""
_PREDICT = """\
The answers go to standard output, with one line for each row of DATA: the
prediction, and then the probability of each class. Columns are matched by name.

example:
  neuroevo predict run new.csv > answers.csv"""
_PLAY = """\
example:
  neuroevo play cartpole --gif cartpole.gif"""
_EXPORT = """\
The file runs without neuroevo, and describes its own inputs and outputs. A
network that was trained with --bits becomes C that uses only whole numbers.

example:
  neuroevo export run --format c --name iris --out iris.c"""
_STUDY = """\
The command prints a summary, and writes report.html and runs.csv in DIR. To
resume an interrupted study, run the same command again.

example:
  neuroevo study quickstart --out results"""
_COMPARE = """\
The command ranks the methods on each task, and tests each one against the
control. Higher results count as better, unless you give --lower-is-better.

example:
  neuroevo compare results.csv --control pso"""


def add_commands(command: Callable[..., ArgumentParser]) -> None:
    """Add every subcommand, with `command(name, "module:function", summary, details)`."""
    summary = "Train a model on a table, or a policy in an environment."
    _train(command("train", "train:run", summary, _TRAIN))
    summary = "Print a model's predictions for a table as CSV."
    _predict(command("predict", "predict:run", summary, _PREDICT))
    _play(command("play", "play:run", "Let a policy play episodes, and print its return.", _PLAY))
    summary = "Write a model or a policy as C, Python or ONNX."
    _export(command("export", "export:run", summary, _EXPORT))
    summary = "Compare strategies on several tasks with several seeds."
    _study(command("study", "study:run", summary, _STUDY))
    _report(command("report", "study:report", "Write a stored study's report and figures again."))
    summary = "Test whether the methods in a table of results differ."
    _compare(command("compare", "compare:run", summary, _COMPARE))
    command("list", "study:names", "List the strategies, data sets and built-in studies.")


def _train(parser: ArgumentParser) -> None:
    parser.usage = _TRAIN_USAGE
    parser.set_defaults(only_for=[])
    add: _Add = parser.add_argument
    add(
        "data",
        nargs="?",
        metavar="DATA",
        help="the table to learn from: a .csv, .tsv, .txt, .data, .arff or .xlsx file",
    )
    add("--out", required=True, metavar="DIR", help="the folder for the model and its figures")
    add("--force", action="store_true", help="replace an earlier model and its files in DIR")
    add(
        "--strategy",
        metavar="NAME",
        help="the training method, from 'neuroevo list' (default: unit-es for a table, auto for "
        "--env)",
    )
    add(
        "--hidden",
        type=_sizes,
        metavar="20,10",
        help="the number of units in each hidden layer, or 0 for no hidden layer (default for "
        "most strategies: 32 for a table, 16 for --env)",
    )
    add(
        "--bits",
        type=int,
        metavar="N",
        help="compute in whole numbers only, with weights of N bits, from 2 to 8",
    )
    add(
        "--budget",
        type=int,
        metavar="N",
        help="the most evaluations to use; one evaluation scores one network once (default: "
        "chosen to suit the strategy and the data)",
    )
    add(
        "--seed",
        type=int,
        default=0,
        metavar="S",
        help="the seed for the training and for the choice of test rows (default: 0)",
    )
    add("--json", action="store_true", help=_JSON)
    _train_on_table(_only_for("a table", parser, "training on a table"))
    _reading(_only_for("a table", parser, "reading a table"))
    _train_policy(_only_for("--env", parser, "training a policy, in place of DATA"))


def _train_on_table(add: _Add) -> None:
    add(
        "--target",
        metavar="COLUMN",
        help="the column to predict, by name or by index from 0 (default: the last)",
    )
    add(
        "--task",
        choices=("classification", "regression"),
        help="predict classes or numbers (default: classes if the target is text, or whole "
        "numbers with at most 10 values)",
    )
    add(
        "--test",
        metavar="DATA",
        help="a table of test rows (default: hold out a quarter of the rows)",
    )
    _repeatable(add, "--drop", "COLUMN", "leave this column out of the inputs")
    words = "use this column's numbers as they are, even if they look like IDs or missing values"
    _repeatable(add, "--keep", "COLUMN", words)
    add(
        "--max-weights",
        type=int,
        metavar="N",
        help="find the best network that has at most N links, with the strategy shrink",
    )
    add(
        "--tolerance",
        type=float,
        metavar="T",
        help="find the smallest network whose held-out score is within T of the best, such as "
        "0.01, with the strategy shrink",
    )
    add(
        "--class-weight",
        type=_class_weight,
        metavar="balanced|LABEL=W,...",
        help="make rare classes count for more: 'balanced' weights all classes equally in total, "
        "and fault=10 counts each row of the class 'fault' ten times",
    )


def _train_policy(add: _Add) -> None:
    _environment(add)
    words = "an environment option that applies only in training, such as healthy_reward=0"
    _repeatable(add, "--training-option", "NAME=VALUE", words, _keyword)
    add("--recurrent", action="store_true", help="give the hidden layers memory")
    add("--no-bias", action="store_true", help="give the units no biases")
    add(
        "--normalize",
        action=BooleanOptionalAction,
        help="turn observation normalisation on or off (default: scale the observations if they "
        "need it)",
    )
    add(
        "--episodes",
        type=int,
        metavar="N",
        help="the number of episodes in one evaluation (default: 1, or 8 if neuroevo has a fast "
        "compiled copy of the environment)",
    )
    add("--max-steps", type=int, metavar="N", help="end each episode after at most N steps")
    add(
        "--total-steps",
        type=int,
        metavar="N",
        help="stop training after N environment steps in all",
    )
    add(
        "--target-return",
        type=float,
        metavar="R",
        help="stop training once new episodes confirm a mean return of at least R",
    )
    add("--max-seconds", type=float, metavar="S", help="stop training after S seconds")
    add("--tensorboard", metavar="DIR", help="log the training to this folder, for TensorBoard")
    add(
        "--jobs",
        type=int,
        metavar="N",
        help="play episodes in N processes or threads; -1 uses every core (default: 1)",
    )
    add("--scheduler", metavar="ADDRESS", help="play the episodes on this Dask cluster")
    add(
        "--timeout",
        type=float,
        metavar="S",
        help="count an evaluation as failed after S seconds, and go on training",
    )
    add(
        "--retries",
        type=int,
        metavar="N",
        help="try a failed evaluation again up to N times, and then go on training",
    )


def _predict(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=_MODEL)
    parser.add_argument("data", metavar="DATA", help="a table with the model's input columns")
    _reading(parser.add_argument_group("reading a table").add_argument)


def _play(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help=_MODEL)
    add("--episodes", type=int, default=10, metavar="N", help="play N episodes (default: 10)")
    add("--seed", type=int, default=0, metavar="S", help="the first episode's seed (default: 0)")
    add("--gif", metavar="FILE", help="record the first episode in this GIF file")
    add("--force", action="store_true", help="replace a GIF that this command did not write")
    _environment(add, " (default: the one that the policy was trained in)")
    add("--json", action="store_true", help=_JSON)


def _export(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help=_MODEL)
    add("--format", required=True, choices=("onnx", "c", "python"), help="the kind of file")
    add("--out", required=True, metavar="FILE", help="the file to write")
    add(
        "--name",
        metavar="PREFIX",
        help="the prefix of the names in a C file, as in PREFIX_predict (default: neuroevo)",
    )
    add("--float32", action="store_true", help="compute in single precision, in C or ONNX")
    add("--force", action="store_true", help="replace FILE even if it is not an earlier export")


def _study(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("study", metavar="NAME|FILE.toml", help="a study from 'neuroevo list', or a study file")
    add(
        "--out",
        required=True,
        metavar="DIR",
        help="the folder for the results; runs that it already holds are not repeated",
    )
    add(
        "--seeds",
        type=int,
        metavar="N",
        help="the number of runs of each strategy on each task (default: the study's)",
    )
    add("--first-seed", type=int, metavar="S", help="the first run's seed (default: the study's)")
    words = """add a strategy: a name, my_module:Mine, or 'LABEL = { kind = "de", spread = 5 }'"""
    _repeatable(add, "--add", "STRATEGY", words)
    add(
        "--jobs",
        type=int,
        default=1,
        metavar="N",
        help="do the runs in N processes; -1 uses every core (default: 1)",
    )
    add("--scheduler", metavar="ADDRESS", help="do the runs on this Dask cluster")
    add("--reuse", action="store_true", help="keep stored runs even if your code has changed")
    _repeatable(add, "--redo", "LABEL", "repeat the stored runs of this strategy or task")
    add(
        "--in-process",
        action="store_true",
        help="start no worker process, so that a debugger works",
    )
    add(
        "--force",
        action="store_true",
        help="replace your own files in DIR if the study writes files of the same names",
    )


def _report(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="the folder that 'neuroevo study' wrote")
    parser.add_argument("--force", action="store_true", help="replace files that you have edited")


def _compare(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "data",
        metavar="TABLE.csv",
        help="a table of results, with a row for each task and a column for each method",
    )
    add("--control", required=True, metavar="NAME", help="the method to compare the others with")
    add("--methods", metavar="A,B,C", help="the methods to rank (default: all)")
    add(
        "--long",
        metavar="METHOD,TASK,VALUE",
        help="the names of these three columns, in a table that has one result in each row",
    )
    add(
        "--transpose",
        action="store_true",
        help="the table has a row for each method and a column for each task",
    )
    add("--lower-is-better", action="store_true", help="the results are errors or costs")
    add(
        "--se",
        choices=("standard", "conditional"),
        default="conditional",
        help="the standard error of the aligned ranks; 'standard' follows the literature, but "
        "finds too many false differences (default: conditional)",
    )
    add("--alpha", type=float, default=0.05, help="the significance level (default: 0.05)")
    add("--json", action="store_true", help=_JSON)
    _reading(parser.add_argument_group("reading a table").add_argument)


def _environment(add: _Add, default: str = "") -> None:
    add(
        "--env",
        metavar="ID",
        help="the environment: a Gymnasium id, DoublePole, Maze, or module:name for your own "
        "problem or a function that makes an environment" + default,
    )
    words = "a keyword argument for the environment, such as g=9.8"
    _repeatable(add, "--env-option", "NAME=VALUE", words, _keyword)


def _reading(add: _Add) -> None:
    add("--sep", help="the column separator, such as ';', tab or space (default: detected)")
    add("--decimal", metavar="MARK", help="the decimal mark, '.' or ',' (default: detected)")
    add("--skip-rows", type=int, default=0, metavar="N", help="skip the first N lines of the file")
    add(
        "--header",
        nargs="?",
        const=True,
        type=_yes_or_no,
        metavar="yes|no",
        help="whether the first row holds the column names",
    )
    add("--encoding", default="utf-8", help="the text encoding, such as cp1252 (default: utf-8)")
    add("--sheet", metavar="NAME", help="the sheet of an .xlsx file (default: the first visible)")
    _repeatable(add, "--missing", "WORD", "a word or a number that means a missing value")


def _repeatable(add: _Add, flag: str, metavar: str, words: str, kind: object = str) -> None:
    add(flag, action="append", default=[], type=kind, metavar=metavar, help=f"{words} (repeatable)")


def _only_for(source: str, parser: ArgumentParser, title: str) -> _Add:
    """Start a group of flags that suit training on one source only.

    `arguments.only_for` then lists each such flag with its source, so that `train` can refuse it.
    """
    group, listed = parser.add_argument_group(title), parser.get_default("only_for")
    return lambda flag, **options: listed.append((source, group.add_argument(flag, **options)))


def _sizes(text: str) -> list[int]:
    if text.strip() in ("", "0"):
        return []
    if not all(size.strip().isdecimal() for size in text.split(",")):
        raise ArgumentTypeError(f"give whole numbers with commas, as in 20,10, not {text!r}")
    return [int(size) for size in text.split(",")]


def _class_weight(text: str) -> str | dict[str, float]:
    if text == "balanced":
        return text
    try:
        pairs = (pair.rsplit("=", 1) for pair in text.split(","))
        weights = {label: float(weight) for label, weight in pairs}
    except ValueError:
        weights = {}
    if not weights or not all(0 < weight < math.inf for weight in weights.values()):
        raise ArgumentTypeError(f"give balanced, or weights above 0 as in yes=5,no=1; not {text!r}")
    return weights


def _keyword(text: str) -> tuple[str, object]:
    """Split NAME=VALUE. The value is read as JSON if it is valid JSON, and else as text."""
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise ArgumentTypeError(f"give NAME=VALUE, not {text!r}")
    try:
        return name, json.loads(value.lower() if value in ("True", "False") else value)
    except ValueError:
        return name, value


def _yes_or_no(text: str) -> bool:
    if text.lower() not in ("yes", "no", "true", "false"):
        raise ArgumentTypeError(f"give yes or no, not {text!r}")
    return text.lower() in ("yes", "true")
