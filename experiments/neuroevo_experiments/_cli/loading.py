"""Reading the one model or policy that a command works on."""

from typing import Any

from neuroevo import InputError, Members, load


def load_one(path: str) -> Any:
    """Read a model or a policy, and refuse a file of many networks."""
    if isinstance(loaded := load(path), Members):
        raise InputError(
            f"{path} holds {len(loaded):,} networks. Choose a member in Python, and save "
            "problem.policy(member.network) or problem.model(member.network). For a table that "
            "`neuroevo train` read, save dataclasses.replace(model, network=member.network)."
        )
    return loaded
