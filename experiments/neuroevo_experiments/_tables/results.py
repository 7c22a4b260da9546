"""Results as people keep them, brought to a row for each task and a column for each method."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from neuroevo import InputError, checks
from neuroevo.models import Notation
from neuroevo_experiments._tables import numbers
from neuroevo_experiments._tables.table import Table
from neuroevo_experiments._words import listed

# This finds the number before a spread such as "± 0.1", and inside the stars that papers put on the
# best results.
_RESULT = re.compile(r"\**(.*?[\d%])[*†]*(?: ?(?:±|\+/?-|\$?\\pm|[(\[]).*\d.*)?")
_NUMBERED = r"(?:[ _.#-]*(?:no|nr|id|number|\d+))?\.?"
_REPEAT = re.compile(rf"(?:cv[ _]?)?(?:fold|seed|run|rep|repeat|repetition|trial|split){_NUMBERED}")
_FACT = re.compile(
    rf"(?:task|data ?set|problem|function|no|nr|id|index|#){_NUMBERED}|n|size|year|"
    r"(?:n|num|no|#)?[ _.]*(?:rows|samples|instances|features|attributes|classes|dims?|dimensions?)"
)
_SPREAD = re.compile(r"(?:.*[ _.(-])?(?:sd|std|stdev|stddev|std\.? dev|stderr|sem|±)[.)]?")
_SUMMARY = re.compile(
    r"(?:(?:overall|grand|total|geometric) )?(?:mean|average|avg|median|total|sum|overall)\.?"
    r"(?:[ _](?:rank|ranks|ranking|score|accuracy|error))?|ranks?|#? ?wins?|w/t/l|best|min|max"
)


class Results:
    """A table of results, brought into one layout.

    `frame` has a row for each task and a column for each method. `notes` say what was left out.

    If the rows are those of one task's cross-validation, `folds` has the number of folds.

    Args:
        control: The method that the others are compared with. Its name tells the layout, by
            standing in the header, once in a column, or many times in a column.
        methods: The methods to keep beside the control. An empty list keeps all that are found.
        long: The columns of the method, the task and the result, for one result in each row.
        transpose: Whether the methods are the rows.
    """

    def __init__(
        self,
        table: Table,
        control: str,
        methods: Sequence[str],
        long: Sequence[str],
        transpose: bool,
    ) -> None:
        self._table, self.notes, self.folds = table, list[str](), 0
        self._kept = {name.casefold() for name in (control, *methods)}
        self._values, self._words = self._read()
        holder = None if table.find(control) else self._column_with(control)
        if long:
            if len(long) != 3 or transpose:
                raise InputError("--long takes METHOD,TASK,VALUE, and goes without --transpose.")
            method, task, value = (table.column("column", name) for name in long)
            frame = self._from_long(method, [task], value)
        elif holder and not table.cells[holder].is_unique:
            frame = self._guessed_long(holder)
        elif holder or transpose:
            frame = self._transposed(holder or table.names[0])
        else:
            frame = self._wide(methods)
        known = {str(name).casefold(): str(name) for name in frame}
        if control.casefold() not in known and not (long or transpose or holder):
            control = table.column("control", control)  # The control may be a column's index.
        for name in (control, *methods):
            if name.casefold() not in known:
                raise InputError(checks.unknown("method", name, list(known.values())))
        self.control = known[control.casefold()]
        chosen = {self.control, *(known[name.casefold()] for name in methods)}
        self.frame = frame[[name for name in frame if name in chosen]] if methods else frame

    def _read(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return each cell's number, and whether the cell has a word in place of a number."""
        cells = self._table.cells
        codes, distinct = pd.factorize(cells.to_numpy().ravel())
        means = [_mean_of(cell) for cell in distinct]
        if spread := [cell for cell, x in zip(distinct, means, strict=True) if cell != x]:
            self.notes.append(f"Of a cell such as {spread[0]!r}, only the first number counts.")
        plain = self._table.plain
        decimal = plain.decimal or numbers.decimal_mark(means, continental=False)
        values, words = numbers.parsed(np.array(means, object), Notation(decimal, plain.missing))
        return (
            pd.DataFrame(values[codes].reshape(cells.shape), cells.index, cells.columns),
            pd.DataFrame(words[codes].reshape(cells.shape), cells.index, cells.columns),
        )

    def _is_text(self, name: str) -> bool:
        return bool(self._words[name].sum() > self._values[name].count())

    def _column_with(self, label: str) -> str | None:
        cells = self._table.cells
        texts = (name for name in cells if self._is_text(name))
        return next((x for x in texts if label.casefold() in set(cells[x].str.casefold())), None)

    def _sorted_columns(self) -> tuple[list[str], list[str], list[str]]:
        """Return the columns that name a row, that number its repeats, and that hold results."""
        labels, repeats, results, others = (list[str]() for _ in range(4))
        for place, name in enumerate(self._table.names):
            key, values = name.casefold(), self._values[name].dropna().to_numpy()
            whole = not np.any(values % 1 if np.isfinite(values).all() else True)
            counts = len(values) > 2 and values[0] in (0, 1) and np.all(np.diff(values) == 1)
            if key in self._kept:
                results.append(name)
            elif _REPEAT.fullmatch(key) and (whole or self._is_text(name)):
                repeats.append(name)
            elif self._is_text(name):
                # After the first results, a column with words more likely holds a method's
                # failures.
                (results if results and len(values) else labels).append(name)
            elif place == 0 and (counts or name == "column 0"):
                others.append(name)
            elif whole and _FACT.fullmatch(key):
                is_task = key.startswith(("task", "data", "problem", "function"))
                (labels if is_task else others).append(name)
            elif _SPREAD.fullmatch(key) or (_SUMMARY.fullmatch(key) and len(results) > 1):
                others.append(name)
            else:
                results.append(name)
        if named := [name for name in others if name != "column 0"]:
            self.notes.append(f"Left out as holding no method's results: {listed(named)}.")
        if not results:
            raise InputError("It has no column of results. If they hide in one column, give --sep.")
        return labels, repeats, results

    def _numbers(self, columns: list[str], rows: pd.Index) -> pd.DataFrame:
        words = self._words.loc[rows, columns].stack()
        if words.any():
            row, name = words.idxmax()
            raise InputError(
                f"The column {name!r} holds results, but row {row} has "
                f"{self._table.cells[name][row]!r}. Fix it, or choose others with --methods."
            )
        return self._values.loc[rows, columns]

    def _real_rows(self, labels: list[str], results: list[str]) -> pd.Index:
        """Return the rows, without those that only sum the others up."""
        cells = self._table.cells.drop(columns=results)
        keys = cells.map(str.casefold)
        named = keys.map(lambda x: x not in self._kept and _is_summary(x)).astype(bool)
        summary = named.any(axis=1)
        if summary.any():
            found = cells.to_numpy()[named.to_numpy()]
            self.notes.append(f"Left out as a summary: {listed(list(dict.fromkeys(found)))}.")
        # A spreadsheet's last row may be the mean, with no label.
        values, unlabelled = self._values[results][~summary], (cells[labels] == "").all(axis=1)
        if labels and len(values) > 2 and unlabelled[~summary].tolist()[-2:] == [False, True]:
            above = values.iloc[:-1]
            if ((values.iloc[-1] - above.mean()).abs() <= 0.1 * above.std() + 1e-9).all():
                summary[values.index[-1]] = True
                self.notes.append("Left out the last row, which is the mean of the others.")
        return cells.index[~summary]

    def _wide(self, methods: Sequence[str]) -> pd.DataFrame:
        labels, repeats, results = self._sorted_columns()
        rows = self._real_rows(labels, results)
        if methods and all(map(self._table.find, methods)):
            results = [name for name in results if name.casefold() in self._kept]
        frame = self._numbers(results, rows)
        if not repeats:
            return frame
        tasks = self._tasks(labels, rows)
        if tasks.nunique() < 2:
            self._note_one_task(repeats)
            return frame
        self.notes.append(f"Each task has its mean over {listed(repeats)}.")
        return frame.groupby(tasks, sort=False).agg(lambda x: x.mean(skipna=False))

    def _tasks(self, labels: list[str], rows: pd.Index) -> pd.Series:
        """Name each row's task. An empty cell, as below a merged one, repeats the cell above."""
        cells = self._table.cells.loc[rows, labels]
        filled = cells.where(cells != "").ffill().to_numpy()
        return pd.Series([" ".join(map(str, row)) for row in filled], rows, dtype=object)

    def _note_one_task(self, repeats: list[str]) -> None:
        folds = [
            self._values[x].nunique() or len(self._values)
            for x in repeats
            if "fold" in x.casefold()
        ]
        self.folds = max(folds, default=0)
        self.notes.append(
            f"The column {repeats[0]!r} numbers repeats of one task, which count as tasks here. "
            "The finding holds for that task alone."
        )

    def _transposed(self, method: str) -> pd.DataFrame:
        labels, _, results = self._sorted_columns()
        results = [name for name in results if name != method]
        rows = self._real_rows(labels, results)
        names = self._table.cells[method][rows]
        if not names.is_unique:
            raise InputError(f"The method {names[names.duplicated()].iloc[0]!r} has two rows.")
        self.notes.append(f"The methods are the rows, as named in {method!r}.")
        return self._numbers(results, rows).set_axis(names.tolist()).T

    def _guessed_long(self, method: str) -> pd.DataFrame:
        labels, repeats, results = self._sorted_columns()
        tasks = [name for name in labels if name != method]
        if len(results) > 1 or len(tasks) > 1 or not (tasks or repeats):
            raise InputError(
                f"It seems to have one result in each row, for the method in {method!r}. Name the "
                f"columns, as in --long {method},{(tasks or ['TASK'])[0]},{results[-1]}"
            )
        if not tasks:
            self._note_one_task(repeats)
        return self._from_long(method, tasks or repeats, results[0])

    def _from_long(self, method: str, task: list[str], value: str) -> pd.DataFrame:
        rows = self._real_rows([], [value])
        keys = [self._tasks(task, rows), self._table.text(method)[rows]]
        groups = self._numbers([value], rows)[value].groupby(keys, sort=False)
        averaged = ", as the mean of its rows" if groups.size().max() > 1 else ""
        self.notes.append(f"Each {method} has a {value} for each {listed(task)}{averaged}.")
        frame = groups.agg(lambda x: x.mean(skipna=False)).unstack()
        frame = frame.reindex(index=keys[0].unique(), columns=keys[1].unique())
        return frame.rename_axis(index=None, columns=None)


def _mean_of(cell: str) -> str:
    found = _RESULT.fullmatch(cell) if len(cell) < 80 else None
    return found[1] if found and numbers.is_number(found[1]) else cell


def _is_summary(key: str) -> bool:
    return bool(_SUMMARY.fullmatch(key) or (_SPREAD.fullmatch(key) and len(key) < 10))
