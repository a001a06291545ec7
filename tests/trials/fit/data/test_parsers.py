import math
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import prepare_fit
from trials.errors import InputError
from trials.fit.data.body import parse_band, parse_cup, parse_measure
from trials.fit.data.settings import FitSettings
from trials.fit.data.sizes import parse_size
from trials.fit.data.transactions import read_transactions

LETTERS = ["3XS", "XXS", "XS", "S", "M", "L", "XL", "XXL", "3XL", "4XL", "5XL"]


def read(by_time=False, settings=None, **columns):
    rows = len(next(iter(columns.values())))
    frame = pd.DataFrame({"user_id": range(rows), "item_id": "a", "size": "8", "fit": "fit"} | columns)
    return read_transactions(frame, FitSettings(**settings or {}), by_time)


@pytest.mark.parametrize("scale", [LETTERS, ["000", "00", "0", "2", "8", "8½", "9", "9,5", "10", "10 1/2", "38 2/3"]])
def test_scales_are_ordered(scale):
    assert all(parse_size(a).place < parse_size(b).place for a, b in pairwise(scale))


@pytest.mark.parametrize(
    "spellings", [("2XL", "xxl", "XX-Large"), ("8", "8.0", "08"), ("One Size", "OS"), ("S", "Small")]
)
def test_spellings_of_one_size_are_equal(spellings):
    assert len(set(map(parse_size, spellings)) - {None}) == 1
    assert None not in map(parse_size, spellings)


@given(st.integers(1, 120), st.sampled_from([".5", ",5", "½", " 1/2"]))
def test_a_half_size_lies_half_way(whole, half):
    assert parse_size(f"{whole}{half}").place == whole + 0.5


@given(st.text(max_size=12))
def test_no_text_breaks_a_parser(text):
    assert (size := parse_size(text)) is None or math.isfinite(size.place)
    assert not parse_measure("height", text, "cm") > 230
    assert not parse_band(text) > 60
    assert not parse_cup(text) > 14


def test_other_scales_come_from_the_config():
    sizes = ["tall", "Petite", "regular"]
    with pytest.raises(InputError, match=r"(?s)'tall'.*input:\n  sizes:"):
        read(size=sizes)
    places = read(settings={"sizes": ["petite", "regular", "tall"]}, size=sizes).transactions.purchases.place
    assert np.argsort(places).tolist() == [1, 2, 0]
    with pytest.raises(InputError, match="different scales"):
        read(size=["8", "M"])


@given(
    st.integers(4, 6), st.integers(0, 11), st.sampled_from(["{}' {}\"", "{}ft {}in", "{}'{}", "{} FT {} IN", "{}’{}”"])
)
def test_feet_and_inches(feet, inches, form):
    assert parse_measure("height", form.format(feet, inches)) == pytest.approx((12 * feet + inches) * 2.54)


@given(
    st.integers(400, 1500), st.sampled_from([".", ","]), st.sampled_from([("kg", 1), (" KG", 1), ("lbs", 0.45359237)])
)
def test_weights(tenths, point, unit):
    assert parse_measure("weight", f"{tenths // 10}{point}{tenths % 10}{unit[0]}") == pytest.approx(
        tenths / 10 * unit[1]
    )


def test_the_public_data_sets_spellings():
    rows = read(
        **{"height": ["5ft", "1,70 m"], "bust": ["37-39", "36"], "bust size": ["34d+", "75B"], "age": ["117", "28"]}
    )
    expected = {"height": [152.4, 170], "bust": [96.52, 91.44], "band": [34, 34], "cup": [4.5, 2], "age": [np.nan, 28]}
    for name, values in expected.items():
        np.testing.assert_allclose(rows.transactions.purchases.numbers[name], values, rtol=1e-6)
    assert parse_cup("dd/e") == 5


def test_a_bra_size_given_as_the_bust_and_other_everyday_spellings():
    numbers = read(height=["1m70", "1 m 65", "1m"], bust=["34D", "32FF", "36"]).transactions.purchases.numbers
    expected = {"height": [170, 165, 100], "bust": [np.nan, np.nan, 91.44], "band": [34, 32, np.nan]}
    for name, values in (expected | {"cup": [4, 6.5, np.nan]}).items():
        np.testing.assert_allclose(numbers[name], values, rtol=1e-6)
    assert list(read(bust=["36", "90 cm"]).transactions.purchases.numbers) == ["bust"]


def test_a_bare_weight_needs_its_unit():
    with pytest.raises(InputError, match="units:\n    weight: kg"):
        read(weight=["60", "130"])
    for reading in (read(settings={"units": {"weight": "lb"}}, weight=["130"]), read(**{"Weight (lbs)": ["130"]})):
        assert reading.transactions.purchases.numbers["weight"][0] == pytest.approx(58.967)


def test_labels_and_their_synonyms():
    assert read(fit=[" Too Small", "true-to-size", "JUST RIGHT", "runs large"]).transactions.label.tolist() == [
        0,
        1,
        1,
        2,
    ]
    with pytest.raises(InputError, match='labels:\n    "-1": ignore'):
        read(fit=[-1, 0, 1])
    assert read(
        settings={"labels": {-1: "small", 0: "fit", 1: "large"}}, fit=[-1, 0, 1]
    ).transactions.label.tolist() == [0, 1, 2]


def test_order_lines_with_return_reasons():
    lines = {"fit": [None, None, None, "too big", "damaged", None], "date": ["2024-01-01"] * 5 + ["2024-03-01"]}
    with pytest.raises(InputError, match="67% of the fit labels are blank"):
        read(settings={"labels": {"damaged": "ignore"}}, **lines)
    reading = read(settings={"labels": {"": "fit", "damaged": "ignore"}, "return_window_days": 30}, **lines)
    assert reading.transactions.label.tolist() == [1, 1, 1, 2]
    assert reading.left_out == {"label mapped to ignore": 1, "inside the return window": 1}


def test_rows_without_a_label_or_size_are_counted():
    reading = read(fit=["fit", None, "fit", "fit"], size=["8", "8", None, "N/A"])
    assert reading.left_out == {"no label": 1, "no size": 2}


@pytest.mark.parametrize(
    "dates",
    [
        ["2024-02-01", "2024-02-13"],
        ["01/02/2024", "13/02/2024"],
        ["2/1/2024", "2/13/2024"],
        ["February 1, 2024", "13 Feb 2024"],
        ["20240201", "20240213"],
    ],
)
def test_dates(dates):
    assert read(by_time=True, date=dates).transactions.day.tolist() == [19754, 19766]


def test_ambiguous_dates_are_refused_only_when_they_matter():
    dates = ["01/02/2024", "03/02/2024"]
    assert read(date=dates).transactions.day is None
    with pytest.raises(InputError, match="ambiguous"):
        read(by_time=True, date=dates)
    assert np.diff(read(True, {"date_format": "%d/%m/%Y"}, date=dates).transactions.day) == 2


def test_a_per_size_item_code_is_pointed_out(shop):
    frame = shop.assign(item_id=shop["item_id"] * 100 + shop["size"])
    assert "per-size code" in prepare_fit(frame)[1].dataset.notes[0]


def test_too_many_sizes_are_refused(shop):
    with pytest.raises(InputError, match="the limit is 200"):
        prepare_fit(shop.assign(size=np.arange(len(shop))))


def test_the_order_date_wins_and_null_is_no_date_or_order():
    reading = read(
        True, review_date=["2025-01-01"] * 3, order_date=["13. 2. 2024", "1. 2. 2024", "NULL"], order_id="NULL"
    )
    assert reading.transactions.day.tolist() == [19766, 19754]
    assert reading.transactions.order.codes.tolist() == [-1, -1]


@pytest.mark.parametrize("date", ["23-01-28", "01.02.24, 10:00", "01/02/24 10:00", "01-02-24T10:00"])
def test_a_two_digit_year_is_refused(date):
    with pytest.raises(InputError, match="is the year"):
        read(True, date=[date])
