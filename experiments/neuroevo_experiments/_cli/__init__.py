"""The `neuroevo` command. Each subcommand imports what it needs only when it runs."""

import argparse
import difflib
import io
import os
import pkgutil
import re
import sys
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, NoReturn

from neuroevo_experiments._cli.flags import add_commands


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(allow_abbrev=False, formatter_class=formatter, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message}\nSee '{self.prog} --help'.\n")


def _parser() -> tuple[_Parser, dict[str, _Parser]]:
    parser = _Parser(
        prog="neuroevo",
        description="Evolve neural networks, export them, and compare the methods that train them.",
        epilog="Run 'neuroevo COMMAND --help' for a command's options.",
    )
    parser.add_argument("--version", action="version", version=version("neuroevo-toolkit"))
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, function: str, summary: str, details: str = "") -> _Parser:
        subparser = commands.add_parser(
            name, help=summary, description=f"{summary}\n\n{details}".strip()
        )
        subparser.set_defaults(function=function)
        return subparser

    add_commands(command)
    return parser, commands.choices


def _nearest(word: str, known: Sequence[str]) -> str:
    return "".join(f" Did you mean {x!r}?" for x in difflib.get_close_matches(word, known, n=1))


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status.

    The status is 0 for success, 1 for an incomplete study, 2 for a mistake and 130 for Ctrl-C.
    """
    words = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A label may not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    parser, commands = _parser()
    if words and not words[0].startswith("-") and words[0] not in commands:
        parser.error(f"Unknown command {words[0]!r}.{_nearest(words[0], list(commands))}")
    arguments, extra = parser.parse_known_args(words)
    if extra:
        used = commands.get(arguments.command, parser)
        flags = re.findall(r"(?m)(?:^  |, )(--[\w-]+)", used.format_help())
        used.error(f"Unknown argument {extra[0]!r}.{_nearest(extra[0], flags)}")
    if arguments.command is None:
        parser.print_help()
        return 0
    try:
        return _dispatch(arguments)
    except KeyboardInterrupt:
        message = "\nStopped."
        if arguments.command == "study":
            message += " Finished runs are kept: run the same command again to resume."
        print(message, file=sys.stderr)
        return 130


def _dispatch(arguments: argparse.Namespace) -> int:
    from neuroevo import InputError

    try:
        return int(pkgutil.resolve_name(f"{__name__}.{arguments.function}")(arguments) or 0)
    except BrokenPipeError:  # The reader, such as head, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (InputError, OSError) as error:
        print(f"neuroevo: error: {error}", file=sys.stderr)
        return 2
