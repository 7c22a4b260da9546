"""The folder that `neuroevo train` writes."""

import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes

from neuroevo import History, InputError, Members, Model, Policy
from neuroevo_experiments._files import figure_files, write_file
from neuroevo_experiments._plots.convergence import plot_convergence
from neuroevo_experiments._plots.network import plot_network
from neuroevo_experiments._words import listed, several

_MODEL, _MEMBERS = "model.npz", "members.npz"
# Each of these shows one model, so none may stay beside another. `train` suggests the film's name.
_PICTURES = (
    *(f"{x}.{kind}" for x in ("convergence", "network", "curve") for kind in ("png", "pdf", "svg")),
    "play.gif",
)


def check_folder(out: Path, force: bool) -> None:
    """Before any training, refuse a folder where a file would be lost or none can be saved."""
    nearest = next(place for place in (out, *out.absolute().parents) if place.exists())
    if not nearest.is_dir():
        raise InputError(f"--out {out} is a file, or lies below one. Name a folder.")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"You may not write in {nearest}. Give another --out.")
    taken = [name for name in (_MODEL, _MEMBERS, *_PICTURES) if (out / name).exists()]
    if folders := [name for name in taken if (out / name).is_dir()]:
        raise InputError(f"{out / folders[0]} is a folder. Move it, or give another --out.")
    if taken and not force:
        raise InputError(
            f"{out} already holds {listed(taken, 4)}, which training would replace or delete. "
            "Give another --out, or --force to allow that."
        )


def members_lines(count: int) -> list[str]:
    """Return the summary's line on a front or an archive of this size, or no line if it is 0."""
    line = f"Members: {_MEMBERS} holds the run's front or archive, of {several(count, 'network')}"
    return [line] if count else []


def save_training(
    out: Path,
    model: Model | Policy,
    members: Members | None,
    histories: Mapping[str, History],
    extra_figures: Mapping[str, Callable[[], Axes]],
    x: str = "evaluations",
    /,
    **unit_names: Any,
) -> str:
    """Save the model and its figures in place of the last model's, and return a line to print.

    `members` are the networks of the run's front or archive, if it had one.
    `histories` and `x` go to `plot_convergence`, and `unit_names` go to `plot_network`.
    """
    figures = {
        "convergence": lambda: plot_convergence(histories, x=x),
        "network": lambda: plot_network(model.network, **unit_names),
        **extra_figures,
    }
    model.save(out / _MODEL)
    saved = [_MODEL]
    if members:
        members.save(out / _MEMBERS)
        saved.append(_MEMBERS)
    else:
        (out / _MEMBERS).unlink(missing_ok=True)
    try:
        for name in _PICTURES:
            (out / name).unlink(missing_ok=True)
        for name, draw in figures.items():
            for suffix, content in figure_files(draw(), name).items():
                write_file(out / f"{name}.{suffix}", content)
            saved.append(f"{name}.png")
    except OSError as error:
        print(f"neuroevo: warning: not every figure was saved: {error}", file=sys.stderr)
    return f"Saved {listed(saved)} in {out}"
