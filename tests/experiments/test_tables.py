import signal
import threading

import duckdb  # noqa: F401  Loaded before the timer of Ctrl-C starts.
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neuroevo import InputError
from neuroevo_experiments._tables import cells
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
    assert notes[-1].endswith("their column's median. The training rows have them in count (1).")


def test_a_table_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "t.csv").open("wb") as file:
        file.truncate(10**9 + 1)
    with pytest.raises(InputError, match="the limit is"):
        read(tmp_path, None)


def test_a_row_of_units_and_names_of_rows_as_r_writes_them(tmp_path):
    found = read(tmp_path, HEAD + "mm,1/s,,\n" + "".join(LINES))
    assert_clean(found)
    assert (found.notations["size"].unit, found.notations["count"].unit) == ("mm", "1/s")
    for sep in (",", " ", "\t"):
        text = FRAME.rename(index=str).to_csv(sep=sep, index_label=False, quoting=2, na_rep="NA")
        found = read(tmp_path, text, "t.txt")
        assert found.inputs.columns.tolist() == ["column 0", "size", "count", "colour"]
        assert found.inputs["size"].tolist() == FRAME["size"].tolist()


def test_a_first_row_of_data_is_not_taken_for_units(tmp_path):
    with pytest.raises(InputError, match="row 1 has 'low'"):
        read(tmp_path, HEAD + "low,few,red,no\n" + "".join(LINES))


@pytest.mark.parametrize("form", ["{} mm", "{}mm", "{} °C", "{} m/s²"])
@pytest.mark.parametrize("decimal", ".,")
def test_amounts_with_one_unit_are_numbers(tmp_path, form, decimal):
    sizes = [form.format(x).replace(".", decimal) for x in FRAME["size"]]
    frame = FRAME.assign(size=sizes, count=FRAME["count"].astype("Int64"))
    for header in (True, False):
        assert_clean(read(tmp_path, frame.to_csv(index=False, sep=";", header=header)))


def test_a_first_row_of_missing_markers_is_not_taken_for_units(tmp_path):
    found = read(tmp_path, HEAD + "lost,lost,,maybe\n" + "".join(LINES), missing=["lost"])
    assert (len(found.y), found.notations["size"].unit) == (41, "")


def test_a_label_with_a_point_leaves_the_decimal_comma_clear(tmp_path):
    found = read(tmp_path, "a;b\n1,5;2.0L\n2,5;1.6L\n")
    assert (found.inputs["a"].tolist(), found.y.tolist()) == ([1.5, 2.5], ["2.0L", "1.6L"])


def test_mixed_units_are_named(tmp_path):
    sizes = [f"{x} {'cm' if k % 3 else 'mm'}" for k, x in enumerate(FRAME["size"])]
    found = read(tmp_path, FRAME.assign(size=sizes).to_csv(index=False))
    assert "size is read as text, since it mixes units: cm and mm." in found.notes


def test_doses_as_a_target_stay_labels(tmp_path):
    doses = ["5 mg", "10 mg", "20 mg", "5 mg"] * 10
    assert read(tmp_path, FRAME.assign(label=doses).to_csv(index=False)).y.tolist() == doses


def test_full_width_letters_and_digits_are_the_plain_ones(tmp_path):
    wide = {code: code + 0xFEE0 for code in range(0x21, 0x7F) if chr(code) != ","}
    lines = [line.translate(wide) if k % 7 == 3 else line for k, line in enumerate(LINES)]
    assert_clean(read(tmp_path, HEAD.translate(wide) + "".join(lines), target="label"))


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y %H:%M", "%d %b %Y", "%d.%m.%Y"])
def test_repeated_dates_become_days(tmp_path, form):
    days = pd.Series(pd.date_range("2021-01-10", periods=10).repeat(4))
    found = read(tmp_path, FRAME.assign(size=days.dt.strftime(form)).to_csv(index=False))
    assert found.inputs["size"].tolist() == (days - pd.Timestamp(0)).dt.days.tolist()


@pytest.mark.parametrize(
    ("days", "reason"),
    [
        (pd.date_range("2021-01-02", periods=10).repeat(4), "day and month could be swapped"),
        (pd.date_range("2021-01-02", periods=40), "mostly differ"),
    ],
)
def test_other_dates_are_left_out_with_the_reason(tmp_path, days, reason):
    found = read(tmp_path, FRAME.assign(size=days.strftime("%d/%m/%Y")).to_csv(index=False))
    columns, notes = fit_columns(found.inputs)
    assert columns[0].kind == "unused"
    assert reason in notes[0]


def test_a_missing_word_matches_as_a_number(tmp_path):
    found = read(tmp_path, CLEAN + "-77.0,1,red,no\n", missing=["-77"])
    assert np.isnan(found.inputs["size"].iloc[-1])


ARFF = """% A comment
@RELATION homes
@attribute 'living rooms' numeric
@attribute tenure{loué,'for free',"it's, mine"}
@DATA
1.5,loué
2, 'for free' % Another
3,"it's, mine"
4,'it\\'s, mine'
"""


def test_arff_with_accents_and_late_quotes(tmp_path):
    found = read(tmp_path, ARFF, "t.arff")
    assert found.inputs["living rooms"].tolist() == [1.5, 2, 3, 4]
    assert found.y.tolist() == ["loué", "for free", "it's, mine", "it's, mine"]


@pytest.mark.parametrize(
    ("row", "words"),
    [("1,loué,7", "has 3 values for 2"), ("{0 1}", "is a sparse"), ("1,'x", "has a stray quote")],
)
def test_a_bad_arff_row_is_refused(tmp_path, row, words):
    with pytest.raises(InputError, match=f"Line 10 {words}"):
        read(tmp_path, ARFF + row, "t.arff")


def test_the_first_visible_sheet_with_values_is_read_and_named(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        FRAME[::-1].to_excel(book, sheet_name="Old", index=False)
        pd.DataFrame().to_excel(book, sheet_name="Blank")
        FRAME.to_excel(book, sheet_name="Data", index=False)
        pd.DataFrame({"Read me": ["Hello"]}).to_excel(book, sheet_name="About", index=False)
        book.sheets["Old"].sheet_state, book.book.active = "hidden", 2
    found = read(tmp_path, None, "t.xlsx")
    assert_clean(found)
    assert "the sheet 'Data'" in found.notes[1]
    assert read(tmp_path, None, "t.xlsx", sheet="old").y.tolist() == FRAME["label"][::-1].tolist()
    for sheet, words in [("Dta", "Did you mean 'Data'"), ("About", "'About'; --sheet.*'Data'")]:
        with pytest.raises(InputError, match=words):
            read(tmp_path, None, "t.xlsx", sheet=sheet)


@pytest.mark.parametrize("cell", ["XFD1048576", "A1048576", "XFD500"])
def test_a_stray_cell_far_away_is_named(tmp_path, cell):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        FRAME.to_excel(book, sheet_name="Data", index=False)
        book.sheets["Data"][cell] = "x"
    with pytest.raises(InputError, match=f"{cell[-3:]} with only .* stray cell"):
        read(tmp_path, None, "t.xlsx")


def test_ctrl_c_inside_duckdb_is_a_keyboard_interrupt(tmp_path, monkeypatch):
    monkeypatch.setattr(cells, "_SNIFF", "SELECT count(*), ? FROM range(10000000000000){}")
    timer = threading.Timer(1.0, signal.raise_signal, [signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        read(tmp_path, CLEAN)
