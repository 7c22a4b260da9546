"""The metrics that a study can compare strategies by."""

from typing import NamedTuple


class Metric(NamedTuple):
    """A column of the table of runs, its name in a sentence, and which way is better."""

    column: str
    words: str
    lower_is_better: bool = True

    @property
    def sign(self) -> float:
        """The factor, 1 or -1, that turns a value into a gain, for which higher is better."""
        return -1.0 if self.lower_is_better else 1.0

    @property
    def is_score(self) -> bool:
        """Whether the metric is a task's score on its test or its validation."""
        return self.column in ("test_score", "validation_score")


METRICS = {
    metric.column: metric
    for metric in (
        Metric("test_score", "test score", False),
        Metric("validation_score", "validation score", False),
        Metric("train_loss", "training loss"),
        Metric("weights", "number of links"),
        Metric("evaluations", "evaluations to the target"),
    )
}


def metric_of(column: str, higher_is_better: bool = False) -> Metric:
    """Return the metric for a column of the runs. A built-in metric keeps its own direction."""
    return METRICS.get(column) or Metric(column, column, not higher_is_better)
