import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neuroevo import InputError
from neuroevo_experiments._tables.examples import examples_of, fit_columns
from neuroevo_experiments._tables.options import ReadOptions
from neuroevo_experiments._tables.table import Table

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "size": RNG.normal(0, 20, 40).round(2),
        "count": RNG.integers(0, 30, 40).astype(float),
        "colour": RNG.choice(["red", "dark blue", "grün"], 40),
        "label": RNG.choice(["yes", "no"], 40),
    }
)
FRAME.loc[3, "count"] = np.nan
CLEAN = FRAME.to_csv(index=False, lineterminator="\n")
HEAD, *LINES = CLEAN.splitlines(keepends=True)


def read(folder, content, name="t.csv", target=None, **options):
    if content is not None:
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return examples_of(Table(folder / name, ReadOptions(**options)), target, None, [])


def assert_clean(examples):
    for (_, found), (_, wanted) in zip(
        examples.inputs.items(), FRAME.iloc[:, :-1].items(), strict=True
    ):
        np.testing.assert_array_equal(found.to_numpy(), wanted.to_numpy())
    assert examples.y.tolist() == FRAME["label"].tolist()


@settings(max_examples=40)
@given(
    st.sampled_from([",", ";", "\t", "|"]),
    st.sampled_from(".,"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["", "My survey\n", "Survey, 2020\n\n", "Title{0}{0}{0}\n{0}{0}{0}\n"]),
    st.sampled_from(["", "\n\n", "{0}{0}{0}\n"]),
    st.sampled_from(["", "NA", "?", "-"]),
    st.booleans(),
    st.booleans(),
)
def test_a_table_saved_any_way_reads_as_the_clean_one(
    tmp_path, sep, decimal, end, title, tail, gap, header, bom
):
    frame = FRAME.copy()
    frame.loc[[5, 9], "label"] = " " + frame["label"][[5, 9]].str.upper() + " "
    text = frame.to_csv(
        index=False, sep=sep, decimal=decimal, na_rep=gap, header=header, lineterminator="\n"
    )
    title = title.replace(", ", " ") if sep == "," else title
    assert_clean(
        read(
            tmp_path,
            "\ufeff" * bom + (title.format(sep) + text + tail.format(sep)).replace("\n", end),
        )
    )


def test_other_formats_read_the_same(tmp_path):
    FRAME.to_excel(tmp_path / "t.xlsx", index=False, startrow=2, startcol=1)
    assert_clean(read(tmp_path, None, "t.xlsx"))
    assert_clean(read(tmp_path, FRAME.to_csv(index=False, sep=" ", na_rep="?"), "t.data"))
    assert_clean(read(tmp_path, CLEAN.encode("cp1252"), "t[1].csv", encoding="cp1252"))
    arff = "@relation r\n@attribute a numeric\n@attribute b {x,y}\n@data\n1.5,x\n?,y\n2,?\n"
    found = read(tmp_path, arff, "t.arff")
    assert (found.inputs["a"].fillna(0).tolist(), found.y.tolist()) == ([1.5, 0], ["x", "y"])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "empty"),
        (HEAD, "no rows"),
        (CLEAN.encode("cp1252"), "--encoding"),
        (CLEAN + "oops,1,red,no\n", "'size' holds numbers, but row 41 has 'oops'.*--missing"),
        (CLEAN + "-inf,1,red,no\n", "infinite"),
        (CLEAN + "1,red,no\n", "Most rows have 4 cells"),
        (CLEAN + "1,2,3,red,no\n", "Most rows have 4 cells"),
        (CLEAN.replace("yes", "no"), "one class only"),
        (CLEAN.replace("count", "Size"), "Two columns are named"),
        ("a;b\n1,234;x\n5,678;y\n", "decimal mark is unclear"),
        ("a;b\n1,5;x\n5.25;y\n", "decimal mark is unclear"),
        ("1,5;2,5\n3,25;4,75\n" * 5, "--sep ';'"),
        ("6,4;very good\n2,7;not good\n" * 5, "--sep ';'"),
        ("a;b\n950;x\n1.037;y\n", "decimal mark is unclear"),
        (HEAD + '1,2,",no\n' + "".join(LINES[:5]) + '1,2,",no\n' + "".join(LINES), "stray quote"),
        (CLEAN + "".join(f"<{k},1,red,no\n" for k in range(7)), "holds numbers"),
        ("900,label\n" + "0.5,x\n0.7,y\n" * 10, "--header"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_bad_or_ambiguous_table_names_the_cause(tmp_path, content, words):
    with pytest.raises(InputError, match=rf"t\.csv: .*{words}"):
        read(tmp_path, content)


def test_awkward_workbooks_and_text_files(tmp_path):
    pd.DataFrame().to_excel(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="empty"):
        read(tmp_path, None, "t.xlsx")
    pd.DataFrame({"a": [6.125, "2,5", "#DIV/0!"], "b": list("xyx")}).to_excel(
        tmp_path / "t.xlsx", index=False
    )
    assert read(tmp_path, None, "t.xlsx", decimal=",").inputs["a"].fillna(0).tolist() == [
        6.125,
        2.5,
        0,
    ]
    assert_clean(
        read(tmp_path, "Survey\n" + FRAME.to_csv(index=False, sep=" ", na_rep="?"), "t.txt")
    )
    for sep in (",", ", "):
        with pytest.raises(InputError, match="--sep ,"):
            read(tmp_path, f"5.1{sep}3.5{sep}x\n4.9{sep}3.0{sep}y\n", "t.data")


def test_labels_stay_as_typed(tmp_path):
    assert read(tmp_path, "a,b\n1,007\n2,7\n").y.tolist() == ["007", "7"]


@pytest.mark.parametrize(
    ("text", "first_column"),
    [
        ("a,b,c\n1,2,3\n,,\n\n4,5,6\n,,\n", ["1", "", "4"]),
        ('a\n1\n""\n3\n', ["1", "", "3"]),
        (",2,3\n,5,6\n", ["", ""]),
        ("x,,\nx,1,2\nx,3,4\n", ["x"] * 3),
    ],
)
def test_rows_to_answer_keep_their_places(tmp_path, text, first_column):
    (tmp_path / "t.csv").write_text(text)
    table = Table(tmp_path / "t.csv", ReadOptions(), ["a"], every_row=True)
    assert table.cells.iloc[:, 0].tolist() == first_column


def test_flags_settle_what_is_ambiguous(tmp_path):
    text = "a;b\n1,234;x\n5,678;y\n"
    assert read(tmp_path, text, decimal=",").inputs["a"].tolist() == [1.234, 5.678]
    assert read(tmp_path, text, decimal=".").inputs["a"].tolist() == [1234, 5678]
    assert (
        read(tmp_path, CLEAN + "oops,1,red,no\n", missing=["OOPS"]).inputs["size"].isna().sum() == 1
    )
    assert_clean(read(tmp_path, "a,b,c,d\n1,2,3,4\n" + CLEAN, skip_rows=2))


def test_ids_constants_and_free_text_are_left_out_and_named():
    inputs = FRAME.assign(row=np.arange(40.0), same=1.0, remark=[f"note {k}" for k in range(40)])
    columns, notes = fit_columns(inputs)
    assert [x.name for x in columns if x.kind == "unused"] == ["row", "same", "remark"]
    assert {"Left out as IDs: row.", "Left out as constant: same."} <= set(notes)
    assert columns[1].fill == FRAME["count"].median()


def test_a_table_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "t.csv").open("wb") as file:
        file.truncate(10**9 + 1)
    with pytest.raises(InputError, match="the limit is"):
        read(tmp_path, None)
