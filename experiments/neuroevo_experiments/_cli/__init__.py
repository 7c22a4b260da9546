"""The `neuroevo` command. Each subcommand imports what it needs only when it runs."""

import argparse
import difflib
import importlib
import io
import sys
from collections.abc import Sequence
from importlib.metadata import version
from typing import NoReturn

from neuroevo_experiments._cli.model_flags import add_model_commands


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message}\nSee '{self.prog} --help'.\n")


def _parser() -> tuple[_Parser, dict[str, _Parser]]:
    parser = _Parser(
        prog="neuroevo",
        description="Evolve small neural networks; compare methods.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=version("neuroevo-toolkit"))
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, summary: str, module: str) -> _Parser:
        subparser = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        subparser.set_defaults(module=module)
        return subparser

    command("list", "Show the strategies, data sets and built-in studies.", "listing")

    study = command("study", "Run every strategy on every task with every seed.", "study")
    study.add_argument("study", metavar="NAME|FILE.toml", help="a built-in study or a study file")
    study.add_argument("--out", required=True, metavar="DIR", help="the folder for the results")
    study.add_argument("--seeds", type=int, metavar="N", help="runs for each task and strategy")
    study.add_argument("--first-seed", type=int, metavar="S", help="the first of those seeds")
    add_model_commands(command)
    return parser, commands.choices


def _nearest(word: str, known: Sequence[str]) -> str:
    return "".join(f" Did you mean {x!r}?" for x in difflib.get_close_matches(word, known, n=1))


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line. Returns 0, 2 for a user's mistake, or 130 after Ctrl-C."""
    words = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A label may not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    parser, commands = _parser()
    if words and not words[0].startswith("-") and words[0] not in commands:
        parser.error(f"Unknown command {words[0]!r}.{_nearest(words[0], list(commands))}")
    arguments, extra = parser.parse_known_args(words)
    if extra:
        used = commands.get(arguments.command, parser)
        flags = [word.strip("[]") for word in used.format_usage().split() if "--" in word]
        used.error(f"Unknown argument {extra[0]!r}.{_nearest(extra[0], flags)}")
    if arguments.command is None:
        parser.print_help()
        return 0
    try:
        return _dispatch(arguments)
    except KeyboardInterrupt:
        print("\nStopped.", file=sys.stderr)
        return 130


def _dispatch(arguments: argparse.Namespace) -> int:
    from neuroevo import InputError

    try:
        return int(importlib.import_module(f"{__name__}.{arguments.module}").run(arguments))
    except (InputError, OSError) as error:
        print(f"neuroevo: error: {error}", file=sys.stderr)
        return 2
