"""Orders, returns and sizes as shops' systems write them."""

import io

import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from harness.config import read_yaml
from tests.helpers import prepare_fit
from trials.errors import InputError
from trials.fit.data.labels import RETURNED
from trials.fit.data.order_lines import split_line_name
from trials.fit.data.scales import Scales
from trials.fit.data.settings import FitSettings
from trials.fit.data.transactions import read_transactions

NAMES = ["small", "fit", "large", "returned"]
ORDERS = """Name,Email,Financial Status,Created at,Lineitem quantity,Lineitem name,Lineitem sku
#7,ann@example.com,paid,2025-03-01 09:00:00 +0100,1,Wrap Dress - M / Red,WD-M
#7,,,,1,Wrap Dress - L / Red,WD-L
#7,,,,1,Cords - Olive / W29 L32,C-2932
#8,bo@example.com,refunded,2025-03-02 09:00:00 +0100,1,Tie-Front Top - XS/S,T-XSS
#9,ANN@example.com,paid,2025-03-03 09:00:00 +0100,1,Wrap Dress - Blue / XL,WD-XL
#9,,,,1,Gift Card,
#10,cy@example.com,voided,2025-03-04 09:00:00 +0100,1,Wrap Dress - S / Red,WD-S
#11,bo@example.com,paid,2025-03-05 09:00:00 +0100,1,Cords - Olive / W31 L32,C-3132
#12,di@example.com,refunded,2025-03-06 09:00:00 +0100,1,Cords - Olive / W31 L32,C-3132
#13,di@example.com,paid,2025-07-01 09:00:00 +0200,1,Wrap Dress - M / Blue,WD-M
"""
RETURNS = """order_name,sku,return_reason
#7,WD-M,OTHER
8,t-xss,SIZE_TOO_LARGE
#8,T-XSS,SIZE_TOO_LARGE
#11,C-3132,DEFECTIVE
"""


def parsed(reading):
    rows = reading.transactions
    columns = (rows.purchases.customer, rows.purchases.item, rows.purchases.size)
    return list(zip(*(column.to_arrow().to_pylist() for column in columns), np.take(NAMES, rows.label), strict=True))


def joined(folder, orders=ORDERS, returns=RETURNS, **settings):
    (folder / "orders.csv").write_text(orders)
    (folder / "returns.csv").write_text(returns)
    return read_transactions(folder / "orders.csv", FitSettings(returns=str(folder / "returns.csv"), **settings))


def read(settings=None, **columns):
    frame = pd.DataFrame({"item_id": "a", "size": "8", "fit": "fit"} | columns)
    return read_transactions(
        frame.assign(user_id=columns.get("user_id", range(len(frame)))), FitSettings(**settings or {})
    )


def test_shopifys_export_needs_no_config(tmp_path):
    reading = joined(tmp_path)
    assert parsed(reading) == [
        ("ann@example.com", "Wrap Dress", "M", "small"),
        ("ann@example.com", "Wrap Dress", "L", "fit"),
        ("ann@example.com", "Cords", "W29 L32", "fit"),
        ("bo@example.com", "Tie-Front Top", "XS/S", "large"),
        ("ann@example.com", "Wrap Dress", "XL", "fit"),
    ]
    reasons = ["cancelled", "not about size", "refunded with no return listed", "no size", "inside the return window"]
    assert reading.left_out == dict.fromkeys(reasons, 1)
    assert reading.summary["returns"] == {"listed": 4, "listed again": 1, "matching no line": 0}


def test_a_clean_table_in_shopifys_shape_parses_back(shop, tmp_path):
    clean = shop.drop_duplicates(["user_id", "item_id"]).sort_values("user_id", kind="stable").astype(str)
    clean = clean.assign(user_id=clean["user_id"] + "@example.com", item_id="Dress - No. " + clean["item_id"])
    first, order = (
        ~clean["user_id"].duplicated(),
        "#" + pd.Series(pd.factorize(clean["user_id"])[0], clean.index).astype(str),
    )
    options = np.where(np.arange(len(clean)) % 3, clean["size"] + " / Black", "Sand / " + clean["size"])
    orders = pd.DataFrame(
        {"Name": order, "Email": clean["user_id"].where(first), "Created at": clean["date"].where(first)}
    )
    orders = orders.assign(
        **{"Lineitem name": clean["item_id"] + " - " + options, "Lineitem sku": clean["item_id"] + "/" + clean["size"]}
    )
    returns = pd.DataFrame(
        {
            "Order ID": order,
            "Merchant SKU": orders["Lineitem sku"],
            "Return Reason": "SIZE_TOO_" + clean["fit"].str.upper(),
        }
    )
    reading = joined(
        tmp_path, orders.to_csv(index=False), returns[clean["fit"] != "fit"].to_csv(index=False), return_window_days=0
    )
    assert parsed(reading) == list(clean[["user_id", "item_id", "size", "fit"]].itertuples(index=False, name=None))


@pytest.mark.parametrize(
    ("label", "codes"),
    [
        ("small", "SIZE_TOO_SMALL|Size was too small|APPAREL_TOO_SMALL|AMZ-PG-APP-TOO-SMALL|Item was too small"),
        ("large", "SIZE_TOO_LARGE|APPAREL_TOO_LARGE|AMZ-PG-APP-TOO-LARGE|Item was too large"),
        ("returned", "OTHER|UNKNOWN|POOR_FIT|"),
        (None, "COLOR|DEFECTIVE|STYLE|UNWANTED|WRONG_ITEM|NOT_AS_DESCRIBED|fit"),
    ],
)
def test_reason_codes(label, codes, tmp_path):
    for code in codes.split("|"):
        rows = parsed(joined(tmp_path, returns=f"order-id,sku,reason\n#8,T-XSS,{code}\n"))
        assert [row[3] for row in rows if row[1] == "Tie-Front Top"] == [label] * bool(label)


def test_returns_that_match_no_line_stop_the_run_if_they_are_many(tmp_path):
    strangers = RETURNS + "#99,WD-M,OTHER\n#98,WD-M,OTHER\n"
    with pytest.raises(InputError, match=r"(?s)40% of the returns match no order line.*unmatched_returns: 0.41"):
        joined(tmp_path, returns=strangers)
    assert joined(tmp_path, returns=strangers, unmatched_returns=0.41).summary["returns"]["matching no line"] == 2


def test_a_return_by_item_alone_is_not_guessed_between_two_sizes(tmp_path):
    orders = "order_id,user_id,item_id,size\n1,a,x,8\n1,a,x,10\n2,b,x,8\n3,c,x,8\n"
    reading = joined(tmp_path, orders, "order_id,item_id,reason\n1,x,too small\n2,x,too big\n")
    assert [row[3] for row in parsed(reading)] == ["large", "fit"]
    assert reading.left_out == {"unclear which size was returned": 2}


def test_a_kept_size_gives_a_return_its_direction_and_nothing_else_does():
    sizes, fit = (
        [6, 8, 10, 6, 8, 10, 8, 8, 8],
        ["returned", "fit", "returned", "fit", "returned", "fit", "returned", "fit", "returned"],
    )
    labels = read(user_id=list("aaabbbccd"), size=sizes, fit=fit).transactions.label
    assert labels.tolist() == [0, 1, 2, 1, RETURNED, 1, RETURNED, 1, RETURNED]


def test_no_direction_reaches_training_from_a_later_row(shop):
    returned = shop[:300].assign(fit="returned", date=shop["date"].min(), size=1, user_id=range(10**6, 10**6 + 300))
    frame = pd.concat([returned, returned.assign(fit="fit", size=8, date=shop["date"].max()), shop])
    prepared = prepare_fit(frame, "time")[1]
    assert (prepared.dataset.rows.label[:300] == 0).all()
    assert prepared.split.train.min() >= 300


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("Tee - Long Sleeve - Black / M", ("Tee - Long Sleeve", "M")),
        ("Jeans - 32 / 34 / Indigo", ("Jeans", "32 / 34")),
        ("Bra - 34 / DD", ("Bra", "34")),
        ("Dress - Black / 8 - 10", ("Dress", "8 - 10")),
        ("Coat - UK 10 / EU 38 / Camel", ("Coat", "UK 10 / EU 38")),
        ("Socks - 3 / L", ("Socks", "L")),
        ("Scarf - Red", ("Scarf - Red", "")),
        ("Dress – Black / M", ("Dress", "M")),
    ],
)
def test_a_lines_name(name, parts):
    assert split_line_name(name, Scales(FitSettings())) == parts


IN_ORDER = [
    "P/S|S|S/M|M|Medium/Large|L|L/XL|XL|1X|2X|3X", "12|14|14W|16|16W", "UK 6|UK 8|10 UK|UK 12 / EU 40", "US 2|US 12",
    "Italian 38|IT 40", "EU 38|EU 40", "6|6+|7|10|10+", "39|39+|40", "55/56|57/58|59/60", "152cm|158 cm|164",
    "W28 L34|W30 L30|32W 32L", "28x34|30x30|32X32", "30/34|32/30|34/34", "2934|3032|3432", "32DD|34B|36A",
    "NB|0-3M|3-6M|18M|2T|4T|5|6", "Youth XS|Youth S|YL", "92|104|116", "O/S",
]  # fmt: skip


@pytest.mark.parametrize("sizes", IN_ORDER)
@given(st.randoms(), st.sampled_from([str, str.lower, str.upper]))
def test_each_kind_of_size_is_in_order_however_it_is_listed(sizes, random, spell):
    labels, scales = [spell(label) for label in sizes.split("|")], Scales(FitSettings())
    scale = scales.scale_of(random.sample(labels, len(labels)))
    places = [scales.place_on(scale, label) for label in labels]
    assert scale is not None
    assert places == sorted(set(places))


def test_a_second_measure_is_no_larger_size_and_unsized_is_no_size():
    reading = read(size=["32/30", "32/34", "W32 L32", "unsized"])
    assert (reading.transactions.purchases.place.tolist(), reading.left_out) == ([32] * 3, {"no size": 1})


def test_a_scale_belongs_to_an_item():
    settings = {"sizes": [["toddler", "6", "junior"], ["6", "curvy"]]}
    place = read(
        settings, item_id=list("kkkwwnn"), size=["junior", "6", "toddler", "curvy", "6", "6", "8"]
    ).transactions.purchases.place
    assert (place[0] > place[1] > place[2], place[3] > place[4], place[5:].tolist()) == (True, True, [6, 8])


@pytest.mark.parametrize("odd", [["20", "21", "38", "44", "84"], ["8", "M"], ["UK 10", "EU 38"], ["tall", "8"]])
def test_sizes_with_no_sure_order_are_left_out_if_few_or_else_stop_with_config_lines_that_work(odd):
    def columns(others):
        return {"item_id": ["odd"] * len(odd) + ["plain"] * others, "size": odd + ["8"] * others}

    reading = read(**columns(200))
    assert (reading.left_out, "'odd'" in reading.notes[0]) == ({"sizes with no sure order": len(odd)}, True)
    with pytest.raises(InputError, match="no sure order") as refusal:
        read(**columns(5))
    lines = yaml.safe_load(io.StringIO(str(refusal.value).partition("config:\n")[2]))["input"]
    assert read(lines, **columns(5)).left_out == {}


def test_german_short_and_long_sizes_are_half_and_double():
    reading = read({"short_and_long_sizes": True}, size=["20", "21", "38", "44", "84"])
    assert reading.transactions.purchases.place.tolist() == [40, 42, 38, 44, 42]


def test_a_column_can_be_dropped_and_lines_excluded(tmp_path):
    (tmp_path / "c.yaml").write_text("input: {columns: {weight: null}, exclude: {Status: [lost, '']}}")
    reading = read(
        read_yaml(tmp_path / "c.yaml")["input"], weight=["60"] * 3, status=["sent", "Lost", None], fit=["fit", "?", "?"]
    )
    assert (reading.transactions.purchases.numbers, reading.left_out) == ({}, {"excluded by Status": 2})


def test_values_that_cannot_be_read_are_counted_and_stop_the_run_if_they_are_most():
    assert (
        "1 of the 3 values of height cannot be read or are impossible, such as '5-3'"
        in read(height=["5-3", "170 cm", "5ft", "n/a", "0"]).notes[0]
    )
    with pytest.raises(InputError, match=r"(?s)49 of the 50 values of height.*height: null"):
        read(height=["5-3"] * 49 + ["170 cm"])


def test_a_file_with_no_directions_has_no_leaderboard_and_says_why(shop):
    frame = shop.drop_duplicates(["user_id", "item_id"]).assign(
        fit=lambda rows: np.where(rows["fit"] == "fit", "fit", "returned")
    )
    task, prepared = prepare_fit(frame)
    assert task.plan(prepared.dataset, {"boosted": None}) == {}
    assert "no leaderboard" in prepared.dataset.notes[0]
    assert set(prepared.data.labels) == {1}
