import json

import numpy as np
import pandas as pd
import pytest

from neuroevo_experiments._cli import main

RNG = np.random.default_rng(0)
WIDE = pd.DataFrame(
    (RNG.uniform(0.5, 0.8, (8, 1)) + RNG.uniform(0, 0.04, (8, 3)) + [0, 0.1, 0.02]).round(4),
    pd.Index([f"t{k}" for k in range(8)], name="task"),
    ["A", "B", "C"],
)
LONG = WIDE.reset_index().melt("task", var_name="method", value_name="score")
FOLDS = pd.concat({0: WIDE + 0.125, 1: WIDE - 0.125}, names=["fold"]).swaplevel().sort_index()


@pytest.fixture
def compare(tmp_path, capsys):
    def run(text, *flags):
        (tmp_path / "r.csv").write_text(text, "utf-8")
        code = main(["compare", str(tmp_path / "r.csv"), "--control", "a", "--json", *flags])
        out, err = capsys.readouterr()
        return (json.loads(out) if code == 0 else None), err

    return run


def with_row(label, values):
    return WIDE.to_csv() + ",".join([label, *map(str, values.round(4))]) + "\n"


LAYOUTS = {
    "mean ± sd": (WIDE.map("{} ± 0.01".format).to_csv(), [], "only the first number"),
    "mean(sd)": (WIDE.map("**{}**(0.01)".format).to_csv(), [], "only the first number"),
    "commas": (
        WIDE.map("{} +/- 0.01".format).to_csv(sep=";").replace(".", ","),
        ["--sep", ";"],
        "first",
    ),
    "sd columns": (WIDE.assign(A_sd=0.01, **{"B (std)": 0.02}).to_csv(), [], "A_sd and B (std)"),
    "numbered": (WIDE.reset_index().to_csv(index_label="no"), [], "results: no."),
    "sizes": (WIDE.assign(rows=range(100, 900, 100)).to_csv(), [], "results: rows."),
    "average row": (with_row("Average", WIDE.mean()), [], "summary: Average"),
    "rank row": (with_row("Avg. rank", WIDE.rank(axis=1).mean()), [], "summary: Avg. rank"),
    "unnamed mean": (with_row("", WIDE.mean()), [], "the last row"),
    "mean column": (WIDE.assign(Mean=WIDE.mean(axis=1)).to_csv(), [], "results: Mean."),
    "folds": (FOLDS.to_csv(), [], "mean over fold"),
    "transposed": (WIDE.T.assign(avg=WIDE.mean()).to_csv(), [], "are the rows"),
    "--transpose": (WIDE.T.to_csv(), ["--transpose"], "are the rows"),
    "long": (LONG.to_csv(index=False), [], "a score for each task"),
    "long folds": (FOLDS.rename_axis(columns="m").stack().to_csv(), [], "mean of its rows"),
    "--long": (LONG.assign(time=1.5).to_csv(), ["--long", "method,task,score"], "a score"),
    "--methods": (WIDE.assign(D=0.1, E="crashed").to_csv(), ["--methods", "B, C"], ""),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_plain_tables_result(compare, layout):
    text, flags, note = LAYOUTS[layout]
    (found, notes), (plain, _) = compare(text, *flags), compare(WIDE.to_csv())
    assert note in notes
    assert found["mean_ranks"]["friedman"] == WIDE.rank(axis=1, ascending=False).mean().to_dict()
    assert found["friedman"] == pytest.approx(plain["friedman"])


def test_the_folds_of_one_task_are_no_method_and_are_named(compare):
    found, notes = compare(WIDE.reset_index(drop=True).to_csv(index_label="fold"))
    assert set(found["mean_ranks"]["aligned"]) == {"A", "B", "C"}
    assert "'fold' numbers repeats of one task" in notes


def test_a_method_with_the_name_of_a_summary_can_be_kept(compare):
    found, _ = compare(WIDE.rename(columns={"C": "mean"}).to_csv(), "--methods", "B,mean")
    assert set(found["mean_ranks"]["aligned"]) == {"A", "B", "mean"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (LONG.assign(time=1.5).to_csv(index=False), "--long method,task,time"),
        (LONG[:-1].to_csv(index=False), "'C' has no result in the task 't7'"),
        (WIDE.to_csv() + "t9,0.5,timeout,0.5\n", "'B' holds results, but row 9 has 'timeout'"),
    ],
    ids=["two values", "a gap", "a word"],
)
def test_what_cannot_be_ranked_is_named(compare, text, words):
    found, message = compare(text)
    assert found is None
    assert words in message
