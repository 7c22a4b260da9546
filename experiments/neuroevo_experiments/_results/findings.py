"""What a study measured."""

import functools
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

import pandas as pd

from neuroevo import Floats, History, Network
from neuroevo_experiments._results.folder import Key, Store
from neuroevo_experiments._results.record import Record
from neuroevo_experiments._statistics.verdict import Verdict, judge

T = TypeVar("T")

_COUNTS = ["rows", "gradients", "curvatures", "episodes", "steps"]
_COLUMNS = [
    *("task", "strategy", "seed", "evaluations", "train_loss", "validation_score", "test_score"),
    *("weights", "topology", "seconds", *_COUNTS, "message", "error"),
]


class _Stored(Mapping[Key, T]):
    """A part of each finished run, read when it is asked for."""

    def __init__(self, store: Store, keys: dict[Key, None], part: Callable[[Record], T]) -> None:
        self._store, self._keys, self._part = store, keys, part

    def __getitem__(self, key: Key) -> T:
        record = self._store.get(key) if key in self._keys else None
        if record is None:
            raise KeyError(key)
        return self._part(record)

    def __iter__(self) -> Iterator[Key]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)


class Findings:
    """All of `StudyResults` that the report reads."""

    def __init__(self, store: Store) -> None:
        self._plan = plan = store.plan
        self._versions: Counter[str] = Counter()
        self._biased = 0
        self.tracebacks: dict[str, str] = {}
        rows, finished, absent = [], dict[Key, None](), 0
        for key in plan.keys():  # noqa: SIM118
            if (record := store.get(key)) is None:
                absent += 1
                continue
            values = {
                **dict(zip(_COLUMNS, key, strict=False)),
                "message": "",
                "error": "",
                **record.row,
            }
            rows.append([values.get(column) for column in _COLUMNS])
            self._versions[", ".join(f"{k} {v}" for k, v in record.versions.items())] += 1
            if record.network:
                finished[key] = None
                self._biased += _has_biased_history(record)
            else:
                self.tracebacks.setdefault(key[1], record.traceback)
        whole = dict.fromkeys(["evaluations", "weights", *_COUNTS], "Int64")
        real = dict.fromkeys(["train_loss", "validation_score", "test_score", "seconds"], float)
        self.runs = pd.DataFrame(rows, columns=_COLUMNS).astype(real | whole)
        self.histories = _Stored(store, finished, lambda x: History(x.history))
        self.networks: Mapping[Key, Network] = _Stored(store, finished, _network_of)
        self.input_names = _Stored(store, finished, lambda x: x.input_names)
        self.fronts: Mapping[Key, Floats] = _Stored(store, finished, lambda x: x.front)
        failed = self.runs[self.runs["error"] != ""].groupby("strategy", sort=False)
        self.omissions = [
            f"{len(x):,} run(s) of {name} failed, first on {x['task'].iloc[0]} with seed "
            f"{x['seed'].iloc[0]}: {x['error'].iloc[0]}"
            for name, x in failed
        ]
        if absent:
            self.omissions.append(f"{absent:,} run(s) are not done yet.")
        self.omissions += [
            f"{n} task(s) were skipped. {why}" for why, n in Counter(plan.skipped.values()).items()
        ]

    @functools.cached_property
    def finished(self) -> pd.DataFrame:
        """The rows of `runs` that did not fail."""
        rows = self.runs[self.runs["error"] == ""]
        return rows.astype(dict.fromkeys(["evaluations", "weights", *_COUNTS], int))

    @functools.cached_property
    def verdict(self) -> Verdict:
        """The tests against the control, and their finding in words."""
        return judge(self.finished, self._plan.control, self._plan.metric)

    @property
    def messages(self) -> list[str]:
        """A sentence for each strategy whose runs had something to say, and any on old runs."""
        said = self.runs[self.runs["message"] != ""].groupby("strategy", sort=False)["message"]
        sentences = [
            f"{len(x):,} run(s) of {name} left a message, such as: {x.iloc[0]}" for name, x in said
        ]
        if self._biased:
            sentences.append(
                f"{self._biased:,} run(s) on minibatches or episodes are from neuroevo 0.1.0, "
                "whose loss curves are too low there unless the optimizer is an evolution "
                "strategy. Their final scores hold. For true curves, run the study in a new folder."
            )
        return sentences

    def summary(self) -> pd.DataFrame:
        """A row for each task and strategy: medians over the seeds, but the mean test score."""
        return self.finished.groupby(["task", "strategy"], sort=False).agg(
            runs=("seed", "size"),
            evaluations=("evaluations", "median"),
            train_loss=("train_loss", "median"),
            test_score=("test_score", "mean"),
            test_sd=("test_score", "std"),
            weights=("weights", "median"),
            seconds=("seconds", "median"),
        )


def _has_biased_history(record: Record) -> bool:
    is_noisy = record.settings.get("env") or record.settings.get("batch_size")
    return bool(is_noisy) and record.versions.get("neuroevo-toolkit") == "0.1.0"


def _network_of(record: Record) -> Network:
    assert record.network is not None
    return record.network
