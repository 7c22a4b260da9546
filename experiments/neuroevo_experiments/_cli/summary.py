"""What `neuroevo train` says of a model that it has trained on a table."""

import math
from typing import Any

from neuroevo.models import cost
from neuroevo_experiments._tables.examples import Examples
from neuroevo_experiments._training import Training
from neuroevo_experiments._words import listed, several

_MOST_NAMES = 30


def summary_of(examples: Examples, training: Training) -> dict[str, Any]:
    """Return the summary of a training as `--json` prints it."""
    model, network = training.model, training.model.network
    live = [column.name for column in model.live_columns]
    read = set(live)
    return {
        "rows": len(examples.y),
        "task": "classification" if examples.classifies else "regression",
        "target": examples.target,
        "classes": model.classes,
        **training.test,
        "weights": network.n_weights,
        "topology": network.topology,
        **cost(model)._asdict(),
        "inputs": live,
        "unneeded_inputs": [x.name for x in model.used_columns if x.name not in read],
        "curve": [
            {"weights": x.network.n_weights, "score": x.score}
            for x in training.curve
            if not math.isnan(x.score)
        ],
        "notes": examples.notes + training.notes + _notes_on_classes(training.test),
    }


def _notes_on_classes(test: dict[str, Any]) -> list[str]:
    missed = [
        f"{x['class']!r} ({x['found']:,} of {x['rows']:,} found)"
        for x in test["recalls"]
        if 2 * x["found"] < x["rows"] and 2 * x["rows"] * len(test["recalls"]) < test["test_rows"]
    ]
    advice = "A higher --class-weight makes it count for more."
    return [f"A rare class is mostly missed: {listed(missed)}. {advice}"] if missed else []


def in_words(summary: dict[str, Any], curve_score: str) -> str:
    """Return the summary as lines of text. `curve_score` names the score of a size curve."""
    classes = summary["classes"]
    score, trivial = ("accuracy", "the commonest class") if classes else ("R2", "the training mean")
    task = f"{len(classes)} classes" if classes else "a number"
    lines = [
        *summary["notes"],
        *_curve(summary, curve_score),
        f"\nTarget:  {summary['target']}, as {task}",
        f"Test:    {score} {summary['test_score']:.3f} on {summary['test_rows']:,} rows; "
        f"always answering {trivial} gives {summary['baseline_score']:z.3f}",
        f"Linear:  {'logistic' if classes else 'ridge'} regression gives "
        f"{summary['linear_score']:.3f} with {several(summary['linear_weights'], 'weight')}",
        *_recalls(summary["recalls"]),
        f"Network: {summary['topology']}, {several(summary['weights'], 'link')}",
        f"Cost:    {summary['bytes']:,} bytes of tables in float32; "
        f"{several(summary['multiplications'], 'multiplication')} and "
        f"{several(summary['activations'], 'activation')} for a row",
        f"Inputs:  {', '.join(summary['inputs']) or 'none'}",
    ]
    if unneeded := summary["unneeded_inputs"]:
        lines.append(f"No longer needed: {listed(unneeded, _MOST_NAMES)}")
    return "\n".join(lines)


def _curve(summary: dict[str, Any], score: str) -> list[str]:
    rows = [
        f"{x['weights']:>7,}  {x['score']:6.3f}"
        + "  <- chosen" * (x["weights"] == summary["weights"])
        for x in summary["curve"]
    ]
    return [f"\n  links   held-out {score}, within the training rows", *rows] if rows else []


def _recalls(recalls: list[dict[str, Any]]) -> list[str]:
    return [
        f"{'' if k else 'Recall:':9}{x['class']}: "
        + (f"{x['recall']:.3f} ({x['found']:,} of {x['rows']:,})" if x["rows"] else "no test row")
        for k, x in enumerate(recalls)
    ]
