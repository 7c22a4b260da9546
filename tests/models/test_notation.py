import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neuroevo import InputError, Model, Network, load
from neuroevo.models import Column, Notation


@given(st.floats(-1e12, 1e12), st.sampled_from([",.3f", ".3f", ".6e"]), st.sampled_from(".,"))
def test_a_number_reads_back_as_python_wrote_it(value, form, decimal):
    text = format(value, form)
    written = text.translate(str.maketrans(".,", ",.")) if decimal == "," else text
    assert Notation(decimal, unit="kg").number(f"{written} KG") == float(text.replace(",", ""))


@given(st.datetimes(datetime.datetime(1900, 1, 1), datetime.datetime(2200, 1, 1)))
def test_dates_are_days_as_pandas_counts_them(moment):
    moment, form = moment.replace(microsecond=0), "%d.%m.%Y %H:%M:%S"
    days = (pd.Timestamp(moment) - pd.Timestamp(0)) / pd.Timedelta(days=1)
    for value in (moment.strftime(form), moment, np.datetime64(moment, "ns")):
        assert Notation(dates=form).number(value) == pytest.approx(days, abs=1e-9)


def test_a_saved_model_reads_new_values_as_its_table_wrote_them(tmp_path):
    columns = (
        Column("w", fill=7.0, notation=Notation(",", ("-9999",), "g")),
        Column("day", notation=Notation(dates="%d/%m/%Y")),
    )
    Model(Network([2, 1], weights=[1.0, 0.5, 0.0]), columns).save(tmp_path / "m.npz")
    model = load(tmp_path / "m.npz")
    rows = [["4.200 g", "03/01/1970"], [4.25, "1970-01-05"], [-9999, None], [Decimal("1.500"), 2]]
    assert model.predict(rows).tolist() == [4201, 6.25, 7, 2.5]
    assert model.predict({"w": [0, 0], "day": pd.to_datetime(["1970-01-03", None])}).tolist() == [
        1,
        0,
    ]
    with pytest.raises(InputError, match="'w' must hold numbers in g, not '4 kg'"):
        model.predict([["4 kg", None]])


def test_what_float_reads_is_still_a_number():
    model = Model(Network([1, 1], weights=[1.0, 0.0]), (Column("x"),))
    assert model.predict([["1_000"], [b"2.5"], [" +3. "], [True]]).tolist() == [1000, 2.5, 3, 1]
    with pytest.raises(InputError, match="must hold numbers"):
        model.predict([["1,000"]])
