"""The flags of `train`, `predict` and `export`."""

from argparse import ArgumentParser
from collections.abc import Callable


def add_model_commands(command: Callable[[str, str, str], ArgumentParser]) -> None:
    """`command(name, summary, module)` adds a subcommand that `module.run(arguments)` serves."""
