"""The figures that every study gets."""

import functools
from collections.abc import Callable, Iterator, Mapping

import pandas as pd
from matplotlib.axes import Axes

from neuroevo import History
from neuroevo_experiments._plots.comparisons import plot_distributions, plot_run_times
from neuroevo_experiments._plots.convergence import plot_study_convergence
from neuroevo_experiments._plots.style import panels, set_title
from neuroevo_experiments._plots.topology import plot_front
from neuroevo_experiments._report.exhibits import Figure
from neuroevo_experiments._results.findings import Findings
from neuroevo_experiments._results.folder import Key, Plan
from neuroevo_experiments._statistics.verdict import METRICS

_PANELS = 20
_AXES = (
    ("convergence", "evaluations", "evaluations"),
    ("convergence-rows", "rows read", "rows"),
    ("convergence-seconds", "seconds", "seconds"),
)


class _Some(Mapping[Key, History]):
    """The histories of some tasks, still unread."""

    def __init__(self, histories: Mapping[Key, History], tasks: set[str]) -> None:
        self._histories, self._keys = histories, [key for key in histories if key[0] in tasks]

    def __getitem__(self, key: Key) -> History:
        return self._histories[key]

    def __iter__(self) -> Iterator[Key]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)


def study_figures(results: Findings, plan: Plan) -> Iterator[Figure]:
    runs = results.finished

    def convergence(x: str, page: pd.DataFrame) -> Axes:
        return plot_study_convergence(_Some(results.histories, set(page["task"])), x=x)[0]

    def scores(page: pd.DataFrame) -> Axes:
        return plot_distributions(page, metric=plan.metric)[0]

    band = "Medians over the seeds, in bands from the first to the third quartile."
    batched = any("batch_size" in task.settings for task in plan.tasks.values())
    kinds: list[tuple[str, str, str, Callable[[pd.DataFrame], Axes]]] = [
        (name, f"Loss against {words}", band, functools.partial(convergence, x))
        for name, words, x in _AXES
        if batched or x != "rows"
    ]
    title = f"Each run's {METRICS[plan.metric][0]}"
    kinds.append(("scores", title, "Boxes show the quartiles.", scores))
    pages = list(runs.groupby(pd.factorize(runs["task"])[0] // _PANELS))
    for name, title, caption, draw in kinds:
        for k, page in pages:
            stem = f"{name}-{k + 1}" if k else name
            part = f" ({k + 1} of {len(pages)})" if len(pages) > 1 else ""
            yield Figure(stem, title + part, caption, functools.partial(draw, page))
    layouts = runs["task"].map(
        {name: "-".join(map(str, x.sizes)) for name, x in plan.tasks.items()}
    )
    caption = "Means and standard deviations over the runs of each layout."
    yield Figure(
        "run-time",
        "Run time by layout",
        caption,
        lambda: plot_run_times(runs.assign(layout=layouts), by="layout"),
    )
    first_runs = runs.drop_duplicates(["task", "strategy"])[["task", "strategy", "seed"]]
    if keys := [x for x in first_runs.itertuples(False, None) if len(results.fronts[x])][:_PANELS]:
        caption = "The best network of each size, from the first seed."
        yield Figure(
            "front", "Size against error", caption, functools.partial(_fronts, results, keys)
        )


def _fronts(results: Findings, keys: list[Key]) -> Axes:
    axes = panels(len(keys))
    for ax, key in zip(axes, keys, strict=True):
        set_title(plot_front(results.fronts[key], ax), f"{key[0]}, {key[1]}")
    return axes[0]
