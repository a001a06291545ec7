"""Every way of saving a table gives the clean table, or an error that names the cause."""

import gzip
import tracemalloc

import numpy as np
import openpyxl
import pandas as pd
import pytest

from trials.errors import InputError
from trials.fit.data.settings import FitSettings
from trials.fit.data.transactions import read_purchases, read_transactions
from trials.reading import formats
from trials.title.data.settings import TitleSettings
from trials.title.data.shop import read_shop

FIT = pd.DataFrame(
    {
        "user_id": ["007", "7", "NA", "Zoë"],
        "item_id": [10, 10, 123456789012, 11],
        "size": [8.5, 10, 8, 8],
        "fit": ["small", "fit", "large", "fit"],
        "height_cm": [170.5, np.nan, 160, 180],
        "category": ["a, b; c", 'say "hi"', "two\nlines", None],
    }
)
PRODUCTS = pd.DataFrame({"id": ["007", "7", "NA"], "locale": "DE", "title": ["Null", 'Grüße, 10"; neu', "N/A"]})
SESSIONS = pd.DataFrame({"prev_items": ["['007' '7'\n 'NA']", "['7']"], "next_item": ["7", "NA"], "locale": "DE"})


def csv(frame, **options):
    return frame.to_csv(index=False, **options).encode()


def parts(frame, path):
    path.mkdir()
    frame.iloc[:1].to_parquet(path / "part-0.parquet")
    frame.iloc[1:].to_parquet(path / "part-1.parquet")
    (path / "_SUCCESS").touch()


def shouting(frame):
    frame = frame.rename(columns=lambda name: f" {name.upper().replace('_', ' ')} ")
    return csv(
        frame.assign(**{name: " " + frame[name].str.title() + " " for name in (" FIT ", " LOCALE ") if name in frame})
    )


FORMS = {
    "commas.csv": csv,
    "semicolons.csv": lambda frame: csv(frame, sep=";"),
    "comma-in-a-name.csv": lambda frame: csv(frame.assign(**{"price, net": 1}), sep=";"),
    "wrapped-name.csv": lambda frame: csv(frame.rename(columns={"height_cm": "Height\n(cm)", "locale": "locale\n"})),
    "tabs.tsv": lambda frame: csv(frame, sep="\t"),
    "decimal-commas.csv": lambda frame: csv(frame, sep=";", decimal=","),
    "quoted.csv": lambda frame: csv(frame, quoting=1),
    "bom.csv": lambda frame: b"\xef\xbb\xbf" + csv(frame),
    "crlf.csv": lambda frame: csv(frame, lineterminator="\r\n"),
    "empty-rows.csv": lambda frame: (
        b"\n" + csv(frame[:1]) + b"\n,,\n  \n" + csv(frame[1:], header=False) + b"," * (frame.shape[1] - 1) + b"\n\n"
    ),
    "title.csv": lambda frame: b"Export, January; all shops\n\n" + csv(frame, sep=";"),
    "case-and-spaces.csv": shouting,
    "zipped.csv.gz": lambda frame: gzip.compress(csv(frame)),
    "lines.jsonl": lambda frame: frame.to_json(orient="records", lines=True).encode(),
    "lines.json.gz": lambda frame: gzip.compress(frame.to_json(orient="records", lines=True).encode()),
    "array.json": lambda frame: frame.to_json(orient="records", indent=2).encode(),
}
WRITERS = {
    "book.xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2),
    "one.parquet": lambda frame, path: frame.to_parquet(path),
    "categories.parquet": lambda frame, path: frame.astype("category").to_parquet(path),
    "folder": parts,
}
every_form = pytest.mark.parametrize("form", [*FORMS, *WRITERS])


def save(frame, form, folder, stem=""):
    path = folder / f"{stem}{form}"
    WRITERS[form](frame, path) if form in WRITERS else path.write_bytes(FORMS[form](frame))
    return path


@every_form
def test_transactions(form, tmp_path):
    rows = read_transactions(save(FIT, form, tmp_path), FitSettings()).transactions
    purchases = rows.purchases
    assert purchases.customer.to_arrow().to_pylist() == ["007", "7", "NA", "Zoë"]
    assert purchases.item.to_arrow().to_pylist() == ["10", "10", "123456789012", "11"]
    assert purchases.categories["category"].to_arrow().to_pylist() == ["a, b; c", 'say "hi"', "two\nlines", None]
    np.testing.assert_array_equal([purchases.place, purchases.numbers["height"]], [FIT["size"], FIT["height_cm"]])
    assert (rows.label.tolist(), rows.row.tolist()) == ([0, 1, 2, 1], [0, 1, 2, 3])


@every_form
def test_sessions(form, tmp_path):
    shop = read_shop(save(PRODUCTS, form, tmp_path, "p"), save(SESSIONS, form, tmp_path, "s"), None, TitleSettings())
    assert shop.titles.to_pylist() == PRODUCTS["title"].tolist()
    assert (shop.sessions.viewed.tolist(), shop.reference.tolist()) == ([0, 1, 2, 1], [1, 2])


def test_the_separator_is_the_one_that_gives_the_required_names(tmp_path):
    (tmp_path / "a.csv").write_text("user_id;item_id;Weight, kg\n1;2;60,5\n")
    assert read_purchases(tmp_path / "a.csv", FitSettings(), ["item_id"])[0].numbers["weight"].tolist() == [60.5]


HEADER = b"user_id,item_id,size,fit\n"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", b"", "empty"),
        ("a.csv", HEADER, "no rows"),
        ("a.csv.gz", gzip.compress(HEADER * 50, mtime=0)[:-12], "truncated"),
        ("a.csv", b"Title\n" + HEADER + b'1,"a\nb",8,fit\n1,2,8\n', "line 5 is broken"),
        ("a.csv", HEADER + b'1,2,8,"fit\n1,2,8,fit\n', "line 2 is broken"),
        ("a.json", b'{"user_id": 1}\n\n{"user_id": \n', "line 3 is broken"),
        ("a.csv", b"user_id,item_id,size,fit,Size\n1,2,3,fit,4\n", "'size' more than once"),
        ("a.csv", HEADER + b"1,2,8,fit\n" + HEADER, "row 2 repeats the header"),
        ("a.csv", b"customer,item_id,size,fit\n1,2,8,fit\n", r"(?s)missing column user_id.*columns:\n    user_id:"),
        ("a.csv", HEADER + "Zoë,2,8,fit\n".encode("cp1252"), r"(?s)not UTF-8.*encoding:"),
        ("a.csv", HEADER + b"1.23457E+11,2,8,fit\n", "rounded the ids"),
        ("a.parquet", b"PAR1 and no more", "cannot be read"),
        ("a.xlsx", b"PK", "cannot be read"),
    ],
)
def test_bad_files(name, content, cause, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_transactions(tmp_path / name, FitSettings())


def test_the_config_names_an_encoding_and_columns(tmp_path):
    (tmp_path / "a.csv").write_bytes("Kundin;item_id;Größe;fit;size\nZoë;2;8;fit;x\n".encode("utf-16"))
    settings = FitSettings(encoding="utf-16", columns={"user_id": "Kundin", "size": "Größe"})
    reading = read_transactions(tmp_path / "a.csv", settings)
    assert (reading.transactions.purchases.customer.values.to_pylist(), reading.ignored) == (["Zoë"], ["size"])


def test_too_many_rows_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "MAX_ROWS", 2)
    with pytest.raises(InputError, match="the limit is 2"):
        read_transactions(save(FIT, "one.parquet", tmp_path), FitSettings())


def test_a_row_with_only_ignored_columns_filled_is_still_a_row(tmp_path):
    (tmp_path / "a.csv").write_text("line,user_id,item_id\n1,a,i\n2,,\n,,\n3,b,i\n")
    purchases, given = read_purchases(tmp_path / "a.csv", FitSettings(), ["item_id"])
    assert given["line"].tolist() == ["1", "2", "3"]
    assert purchases.customer.to_arrow().to_pylist() == ["a", None, "b"]


def test_partition_values_stay_text(tmp_path):
    FIT.assign(size=["00", "0", "0", "2"]).to_parquet(tmp_path / "parts", partition_cols=["size"])
    assert sorted(read_transactions(tmp_path / "parts", FitSettings()).transactions.purchases.place) == [-1, 0, 0, 2]


@pytest.mark.parametrize("column", ["user_id", "item_id", "order_id"])
@pytest.mark.parametrize("form", ["commas.csv", "lines.jsonl", "book.xlsx", "one.parquet", "frame"])
def test_long_ids_that_went_through_a_float_are_refused(column, form, tmp_path):
    frame = FIT.assign(**{column: [123456789012345671, 123456789012345672, None, 5]})
    with pytest.raises(InputError, match=f"{column} holds .* rounded the ids"):
        read_transactions(frame if form == "frame" else save(frame, form, tmp_path), FitSettings())


def workbook(path, *rows, merged=None):
    book = openpyxl.Workbook()
    for row in (["order_id", "user_id", "item_id", "size", "fit"], *rows):
        book.active.append(row)
    if merged:
        book.active.merge_cells(merged)
    book.save(path / "a.xlsx")
    return read_transactions(path / "a.xlsx", FitSettings(labels={"": "fit"}))


def test_a_workbooks_errors_formulas_and_merged_cells_are_not_blanks(tmp_path):
    with pytest.raises(InputError, match="unknown fit label '#N/A'"):
        workbook(tmp_path, [1, "a", "x", 8, "#N/A"])
    with pytest.raises(InputError, match="E3 holds a formula that was never computed"):
        workbook(tmp_path, [1, "a", "x", 8, None], [2, "a", "x", 8, '=IF(1, "small")'])
    reading = workbook(
        tmp_path, [1, "a", "x", 8, None], [None, "b", "x", 8, None], [2, "#REF!", "x", 8, None], merged="A2:A3"
    )
    assert (reading.transactions.order.to_arrow().to_pylist(), reading.left_out) == (["1", "1"], {"no user_id": 1})


@pytest.mark.parametrize("shape", ["%s", "[%s]"])
def test_half_an_emoji_does_not_refuse_a_json_file(shape, tmp_path):
    record = r'{"user_id": "\ud83d\ude00\\ud83d", "item_id": 1, "size": 8, "fit": "fit", "review_text": "cut \ud83d"}'
    (tmp_path / "a.json").write_text(shape % record)
    assert read_transactions(tmp_path / "a.json", FitSettings()).transactions.purchases.customer.values.to_pylist() == [
        "😀\\ud83d"
    ]


def test_a_file_that_unpacks_to_far_too_much_is_refused_as_it_is_read(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"0" * 10_000_000) * 300)
    tracemalloc.start()
    with pytest.raises(InputError, match="more than 100 times its size"):
        read_transactions(tmp_path / "a.csv.gz", FitSettings())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500_000_000
