"""Files as people save them give the clean file's table, or a message that names the remedy."""

import bz2
import gzip
import logging
import lzma
import zipfile
from datetime import date, time
from decimal import Decimal

import fsspec
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

from dfeatsel.data.reading import ReadOptions, read_table

CLEAN = """city,price,rooms,sold
Köln,1250.5,3,yes
Zürich,-80.25,2,no
Köln,,4,no
São Paulo,0.125,1,yes
Zürich,19000.0,2,yes
"""
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
BODY = "".join(ROWS)
TABLE = pd.DataFrame(
    {
        "city": ["Köln", "Zürich", "Köln", "São Paulo", "Zürich"],
        "price": [1250.5, -80.25, np.nan, 0.125, 19000.0],
        "rooms": [3, 2, 4, 1, 2],
        "sold": ["yes", "no", "no", "yes", "yes"],
    }
)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path, caplog):
    caplog.set_level(logging.INFO, "dfeatsel")

    def read(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, ReadOptions(**options))

    return read


@pytest.fixture
def column(read):
    def column(cells, **options):
        rows = "".join(f"{i};{cell}\n" for i, cell in enumerate(cells))
        values = read("row;x\n" + rows, **options)["x"]
        return [None if pd.isna(value) else value for value in values]

    return column


@pytest.fixture
def workbook(tmp_path):
    def workbook(sheets, **options):
        book = openpyxl.Workbook(write_only=True)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return read_table(tmp_path / "book.xlsx", ReadOptions(**options))

    return workbook


SAME_TABLE = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": GERMAN,
    "thousands": GERMAN.replace("1250", "1.250").replace("19000", "19.000"),
    "separator hint": "sep=;\n" + GERMAN,
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "old mac lines": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "combining accents": CLEAN.replace("ö", "o\u0308"),
    "padding": CLEAN.replace(",", " , ").replace("\n", "  \n"),
    "padded quotes": CLEAN.replace(",yes", ', "yes"'),
    "title": "Sales, by city\n\n" + CLEAN,
    "padded title": "Sales,,,\nYear,2024,,\n,,,\n" + CLEAN,
    "title with commas": "Sales, by city, 2024\n" + GERMAN,
    "group names": ",Flat,Flat,\n" + CLEAN,
    "units": HEADER + ",EUR,count,\n" + BODY,
    "dashes for units": HEADER + ",-,-,\n" + BODY,
    "comments": "# made today\n" + HEADER + ROWS[0] + "# checked\n" + "".join(ROWS[1:]),
    "empty rows": HEADER + "\n,,,\n  \n" + BODY + ",,,\n\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "separator after rows": HEADER + BODY.replace("\n", ",\n"),
    "joined files": HEADER + ROWS[0] + "Part two\n\ufeff" + HEADER + "".join(ROWS[1:]),
    "totals and footnote": CLEAN + "Total,20170.375,12,\n\nSource: the registry\n",
    "missing marker": CLEAN.replace(",,", ",#DIV/0!,"),
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_every_form_gives_the_same_table(read, form):
    assert_frame_equal(read(SAME_TABLE[form]), TABLE, check_exact=True)


@pytest.mark.parametrize(("suffix", "codec"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_files(read, suffix, codec):
    packed = codec.compress(GERMAN.encode())
    assert_frame_equal(read(packed, f"t[1].csv.{suffix}"), TABLE)
    with pytest.raises(OSError, match="cut short"):
        read(packed[:-20], f"t.csv.{suffix}")


def test_a_zip_must_hold_one_file(tmp_path):
    path = tmp_path / "t.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("__MACOSX/._t.csv", "x")
        archive.writestr("t.csv", CLEAN)
    assert_frame_equal(read_table(path), TABLE)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("u.csv", CLEAN)
    with pytest.raises(ValueError, match="'t.csv', 'u.csv'"):
        read_table(path)


def test_urls_are_read_and_their_credentials_not_shown():
    with fsspec.open("memory://files/t.csv", "wb") as file:
        file.write(CLEAN.encode())
    assert_frame_equal(read_table("memory://files/t.csv"), TABLE)
    with pytest.raises(FileNotFoundError, match="There is no file") as caught:
        read_table("memory://ann:secret@files/u.csv?token=secret")
    assert "secret" not in str(caught.value)


def test_a_folder_is_refused(tmp_path):
    with pytest.raises(OSError, match="is a folder"):
        read_table(tmp_path)


def test_a_clean_csv_equals_its_parquet_copy(read, rng):
    frame = pd.DataFrame(
        {
            "float": rng.normal(size=50) * 10.0 ** rng.integers(-20, 20, 50),
            "whole float": np.arange(50.0),
            "int": rng.integers(-(2**62), 2**62, 50),
            "flag": rng.random(50) < 0.5,
            "flag with gaps": pd.array([True, None, False, True, True] * 10),
            "text": ["None", 'a "b", c', None, "two\nlines", "=1"] * 10,
            "when": pd.date_range("2024-01-01", periods=50, freq="7h", unit="us"),
        }
    )
    assert_frame_equal(read(frame.to_csv(index=False)), frame, check_exact=True)
    assert_frame_equal(read(frame.to_parquet(), "t.parquet"), frame, check_exact=True)


def test_parquet_types_become_plain_ones(read, caplog):
    frame = pd.DataFrame(
        {
            " money ": [Decimal("1.250"), None],
            "day": [date(2024, 2, 1), None],
            "kind": pd.Categorical(["a", "b"]),
            "text": ["1.5", "?"],
            "code": [7, 8],
            "reading": [-200.0, 3.0],
            "tags": [[1], [2]],
        },
        index=[5, 3],
    )
    expected = {
        "money": [1.25, np.nan],
        "day": pd.to_datetime(["2024-02-01", None]),
        "kind": ["a", "b"],
        "text": [1.5, np.nan],
        "code": ["7", "8"],
        "reading": [np.nan, 3.0],
    }
    table = read(frame.to_parquet(), "t.parquet", missing=("-200",), text_columns=("code",))
    assert_frame_equal(table, pd.DataFrame(expected))
    assert "Left out 'tags'" in caplog.text


def test_a_workbook_with_a_title_and_a_cover_sheet(workbook):
    rows = [["Sales"], [], list(TABLE), *TABLE.astype(object).where(TABLE.notna(), None).values]
    sheets = {"About": [["Read me"]], "Data": [list(row) for row in rows]}
    assert_frame_equal(workbook(sheets), TABLE)


def test_several_tables_need_a_sheet(workbook):
    sheets = {"A": [["x", "y"], [1, 2]], "B": [["day", "at"], [date(2024, 2, 1), time(6, 30)]]}
    with pytest.raises(ValueError, match="'A', 'B'.*--sheet"):
        workbook(sheets)
    with pytest.raises(ValueError, match="'C' is not among"):
        workbook(sheets, sheet="C")
    for sheet in ("B", "2"):
        assert list(workbook(sheets, sheet=sheet).iloc[0]) == [pd.Timestamp("2024-02-01"), 6.5]


def test_only_a_workbooks_text_cells_can_be_ambiguous(workbook):
    sheets = {"A": [["stored", "typed"], [1.234, "2.850"], [5.678, "12"]]}
    with pytest.raises(ValueError, match="'typed'.*--decimal"):
        workbook(sheets)
    assert workbook(sheets, decimal=",").values.tolist() == [[1.234, 2850], [5.678, 12]]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "1,00,000", "+2"], [1234.5, 100000, 2]),
        (["1.234.567", "12"], [1234567, 12]),
        (["1\u202f234,5", "1'000", "1,5E-3"], [1234.5, 1000, 0.0015]),
        (["\u22121.5", "(2.5)", "3.5-"], [-1.5, -2.5, -3.5]),
        (["$1,200.50", "-$3", "($4.00)", "5"], [1200.5, -3, -4, 5]),
        (["1,5 €", "20 €"], [1.5, 20]),
        (["0.7%", "50 %", "0"], [0.007, 0.5, 0]),
        (["36 months", "60 months"], [36, 60]),
        (["\uff11\uff12", "3"], [12, 3]),
        (["1.5", "?", "NA", "-", "n/a", ""], [1.5, None, None, None, None, None]),
        (["TRUE", "false", ""], [True, False, None]),
        (["18:30", "6:15:00 AM", "12:00 am"], [18.5, 6.25, 0]),
        (["18.00.00", "00.30.00"], [18, 0.5]),
        (["NA", "EU", "APAC"], ["NA", "EU", "APAC"]),
        (["NA", "Gravel", "None", "unknown", "?"], [None, "Gravel", "None", "unknown", None]),
        (["+", "-"], ["+", "-"]),
        (["00501", "10001"], ["00501", "10001"]),
        (["0x1F", "0x20"], ["0x1F", "0x20"]),
        (["1" * 25, "1" * 24 + "2"], ["1" * 25, "1" * 24 + "2"]),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
        (["2", "2 plus"] * 2, ["2", "2 plus"] * 2),
    ],
)
def test_spellings_of_values(column, cells, values):
    assert column(cells) == values


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-02-01", "2024-02-13 15:00"],
        ["2024/2/1", "2024/02/13 15:00:00"],
        ["01/02/2024", "13/02/2024 15:00"],
        ["2/1/24", "2/13/24 3:00 PM"],
        ["01.02.24", "13.02.2024 15:00"],
        ["1-Feb-24", "February 13, 2024 15:00"],
        ["20240201T000000", "2024-02-13T17:00:00+02:00"],
    ],
)
def test_spellings_of_dates(column, cells):
    assert column(cells) == [pd.Timestamp("2024-02-01"), pd.Timestamp("2024-02-13 15:00")]


def test_an_ambiguous_date_needs_an_option(column):
    with pytest.raises(ValueError, match="'01/02/2024'.*--day-first or --month-first"):
        column(["01/01/2024", "01/02/2024"])
    assert column(["01/02/2024"], day_first=True)[0].month == 2
    assert column(["01/02/2024"], day_first=False)[0].month == 1
    with pytest.raises(ValueError, match="'13/02/2024'.*--month-first.*line 3"):
        column(["01/02/2024", "13/02/2024"], day_first=False)
    with pytest.raises(ValueError, match="'02/14/2024'.*not a date"):
        column(["13/02/2024", "15/02/2024", "02/14/2024"])


@pytest.mark.parametrize(("mark", "other"), [".,", ",."])
def test_an_ambiguous_mark_is_settled_by_an_option_or_another_column(read, column, mark, other):
    cells = [f"1{mark}234", "56"]
    with pytest.raises(ValueError, match="decimals or thousands.*--decimal"):
        column(cells)
    assert column(cells, decimal=mark) == [1.234, 56]
    assert column(cells, decimal=other) == [1234, 56]
    assert read(f"a;b\n1{mark}234;0{other}5\n")["a"][0] == 1234


def test_a_word_among_numbers_is_refused_and_each_remedy_works(column):
    cells = ["1.5", "oops", "2.5"]
    with pytest.raises(ValueError, match=r"'oops' in the column 'x' is not a number \(line 3\)"):
        column(cells)
    assert column(cells, missing=("oops",)) == [1.5, None, 2.5]
    assert column(cells, skip_bad_rows=True) == [1.5, 2.5]
    assert column(cells, text_columns=("x",)) == cells


def test_a_frequent_word_among_many_numbers_is_refused(column):
    with pytest.raises(ValueError, match="--missing 'refused'"):
        column([*range(20), *["refused"] * 30])


@pytest.mark.parametrize(
    ("cells", "warning"),
    [
        (["1", "2", "3", "4+"] * 5, "Kept as text, because '4+' is not a number"),
        ([f"{n} {unit}" for n in range(9) for unit in ("kg", "lb")], "look like amounts"),
        (["007", "012"], "would lose zeros"),
        (["None", "1", "2"], "'None' read as missing"),
        (["Yes", "yes", "no"], "differ only in case"),
        ([3, -200, 5, -200], "--missing=-200"),
    ],
)
def test_doubts_are_warnings(column, caplog, cells, warning):
    column(cells)
    assert any(warning in r.getMessage() for r in caplog.records if r.levelname == "WARNING")


def test_a_missing_number_covers_its_other_spellings(column):
    assert column(["-200", "-200,0", "1,5"], missing=("-200",)) == [None, None, 1.5]


def test_a_file_without_names(read, caplog):
    expected = TABLE.set_axis([f"column_{i}" for i in range(1, 5)], axis=1)
    assert_frame_equal(read(BODY), expected)
    assert "--skip-rows 0" in caplog.text
    assert_frame_equal(read(BODY, header=False), expected)
    assert list(read(BODY, skip_rows=0)) == ["Köln", "1250.5", "3", "yes"]
    assert read("a,x\nb,x\na,y\n").shape == (3, 2)
    assert read("1,5;2,5\n3,5;4,5\n").values.tolist() == [[1.5, 2.5], [3.5, 4.5]]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("land,2021,2022,2023\nPeru,5,3,4\nChad,9,1,2\n", ["land", "2021", "2022", "2023"]),
        ("0,1,2\n0.5,0.1,0.7\n0.9,0.3,0.2\n", ["0", "1", "2"]),
        (",a,a,a_2\n0,1,2,3\n1,4,5,6\n", ["column_1", "a", "a_3", "a_2"]),
        (",a,b\nr,x,y\ns,x,z\n", ["column_1", "a", "b"]),
        ('"a" "b"\n"r1" 1.5 2\n"r2"  3.5 4\n', ["column_1", "a", "b"]),
        ("a  b\n1.5   2\n 3.5  4\n", ["a", "b"]),
        ('"net\nprice",b\n1,2\n3,4\n', ["net price", "b"]),
    ],
)
def test_unusual_names(read, text, names):
    table = read(text, separator="space" if text.startswith('"a"') else None)
    assert (list(table), len(table)) == (names, 2)


def test_uneven_rows(read, caplog):
    long = HEADER + "Paris, TX,1.5,2,no\n" + BODY
    with pytest.raises(ValueError, match="line 2 has 5 cells where 4.*--skip-bad-rows"):
        read(long)
    assert_frame_equal(read(long, skip_bad_rows=True), TABLE)
    assert read(CLEAN + "Bern,2.5\n").iloc[-1].isna().tolist() == [False, False, True, True]
    assert "Too few cells on line 7" in caplog.text


@pytest.mark.parametrize("word", ["Größe", "Цена", "価格", "30 ℃ № 5 ✅", "±§¶"])
def test_utf8_is_read_as_utf8(read, word):
    assert read(f"{word},b\n" + f"{word},-1.5\n" * 3)[word].tolist() == [word] * 3


def test_a_stated_encoding(read):
    assert list(read("Цена,x\n1,2\n".encode("cp1251"), encoding="cp1251")) == ["Цена", "x"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "no rows"),
        (HEADER, {}, "names but no rows"),
        (CLEAN, {"skip_rows": 99}, "--skip-rows 99"),
        (CLEAN, {"skip_rows": -1}, "--skip-rows must"),
        (CLEAN, {"separator": "::"}, "--separator must"),
        (CLEAN, {"separator": ";"}, "single cell.*--separator"),
        (CLEAN.replace(",", "~"), {}, "single cell.*--separator"),
        (CLEAN, {"decimal": ";"}, "--decimal must"),
        (CLEAN, {"decimal": ","}, "--decimal ','.*line 2"),
        (CLEAN, {"encoding": "ascii"}, "--encoding ascii"),
        (CLEAN, {"encoding": "klingon"}, "--encoding klingon"),
        (CLEAN, {"text_columns": ("town",)}, "--text-column names 'town'"),
        (CLEAN.replace(",no", ',"no', 1), {}, "quote on line 3"),
        (HEADER + "".join(ROWS[:4]) + 'Bern,1,2,"no\nBern,1,2,no', {}, "quote on line 6"),
        (CLEAN.replace("no", "n\0"), {}, "line 3 holds a NUL"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", {}, "4 cells where 2"),
        ('[{"a": 1, "b": 2}]', {}, "JSON"),
        (b"PAR1 and no more", {}, "Parquet file is damaged"),
        (b"\xd0\xcf\x11\xe0 and no more", {}, "workbook is damaged"),
        (b"PK\x03\x04 and no more", {}, "zip"),
        (bytes(range(256)), {}, "--encoding"),
    ],
    ids=lambda value: "" if isinstance(value, dict) else ascii(value[:20]),
)
def test_refusals_name_the_cause(read, content, options, message):
    with pytest.raises(ValueError, match=message):
        read(content, **options)


@pytest.mark.parametrize(
    "name",
    [
        *(f"{name}.csv" for name in ("ames", "caravan", "carseats", "kc_house", "titanic")),
        *(f"{name}.csv.gz" for name in ("adult", "bikeshare", "khan", "madelon", "mammography")),
    ],
)
def test_clean_real_tables_agree_with_pandas(real_data, name):
    expected = pd.read_csv(
        real_data / name, keep_default_na=False, na_values=["", "NA"], dtype={"id": "str"}
    )
    if "date" in expected:
        expected["date"] = pd.to_datetime(expected["date"])
    assert read_table(real_data / name).equals(expected)


@pytest.mark.parametrize(
    ("name", "shape", "n_text"),
    [("bank", (4521, 17), 10), ("auto_imports", (201, 26), 10), ("SeoulBikeData", (8760, 14), 3)],
)
def test_published_files(real_data, name, shape, n_text):
    table = read_table(real_data / "as_published" / f"{name}.csv")
    assert (table.shape, (table.dtypes == "str").sum()) == (shape, n_text)
    if name == "SeoulBikeData":
        assert table["Date"].is_monotonic_increasing
        assert "Temperature(°C)" in table


def test_air_quality_as_csv_and_as_workbook(real_data):
    text, book = (
        read_table(real_data / "as_published" / name, ReadOptions(missing=("-200",)))
        for name in ("AirQualityUCI.csv", "AirQualityUCI.xlsx")
    )
    assert text.shape == (9357, 15)
    assert text["C6H6(GT)"].min() > 0
    assert_frame_equal(text, book, check_dtype=False, atol=0.51)  # The CSV is rounded.


def test_forest_fires_has_one_broken_row(real_data):
    path = real_data / "as_published" / "Algerian_forest_fires_dataset_UPDATE.csv"
    with pytest.raises(ValueError, match="line 171.*--skip-bad-rows"):
        read_table(path)
    table = read_table(path, ReadOptions(skip_bad_rows=True))
    assert table.select_dtypes("number").shape == (243, 13)
    assert set(table["Classes"]) == {"fire", "not fire"}


@pytest.mark.parametrize("cells", ["45335 45336 ?", "20240213 20240214 ?"])
def test_numbers_are_dates_only_under_a_dates_name(read, cells):
    table = read("orderDate,update\n" + "".join(f"{cell},{cell}\n" for cell in cells.split()))
    assert table["orderDate"].dt.strftime("%F")[:2].tolist() == ["2024-02-13", "2024-02-14"]
    assert table["orderDate"].isna().tolist() == [False, False, True]
    assert table["update"][0] == int(cells.split()[0])


def test_zstandard(read):
    packed = pa.compress(CLEAN.encode(), "zstd", asbytes=True)
    assert_frame_equal(read(packed, "table.csv.zst"), read(CLEAN))
    with pytest.raises(OSError, match="Cannot read"):
        read(packed[:-9], "table.csv.zst")


@pytest.mark.parametrize(
    "units", [",$,,", "-,$,-,-", "name,€/m²,,", ",EUR,,", ",$1000,count,", ",$'000,[n],"]
)
def test_a_row_of_units_with_a_currency(read, caplog, units):
    assert_frame_equal(read(f"{HEADER}{units}\n{BODY}"), read(CLEAN))
    assert "holds units" in caplog.text


def test_a_first_row_of_data_is_not_taken_for_units(read):
    assert read(f"{HEADER}Bonn,$1000,,no\n" + "Köln,$5,3,yes\n" * 4).price[0] == 1000
    with pytest.raises(ValueError, match="'ask' in the column 'price'"):
        read(f"{HEADER}Bonn,ask,,no\n{BODY}")


@pytest.mark.parametrize("options", [{}, {"separator": "space"}])
def test_columns_lined_up_with_spaces_and_a_tab(read, options):
    lines = [
        f'{n}.5   {n % 3}   {"?" if n == 2 else 90 + n:<6} 35{n}.\t"car\t{n} s"\n' for n in range(9)
    ]
    frame = read("".join(lines), **options)
    assert frame.shape == (9, 5)
    assert frame.iloc[3].tolist() == [3.5, 0, 93, 353, "car\t3 s"]


def test_spaces_inside_cells_between_tabs(read):
    frame = read("size\tcode\n" + "".join(f"{n} 250\t{n}  {n + 7} a\n" for n in range(1, 9)))
    assert frame.iloc[0].tolist() == [1250, "1  8 a"]


def test_auto_mpg_as_published(real_data):
    frame = read_table(real_data / "as_published" / "auto-mpg.data")
    assert frame.shape == (398, 9)
    assert frame.iloc[0].tolist() == [18, 8, 307, 130, 3504, 12, 70, 1, "chevrolet chevelle malibu"]
    assert frame.isna().sum().tolist() == [0, 0, 0, 6, 0, 0, 0, 0, 0]


def test_identifiers_are_not_taken_for_amounts(column, caplog, rng):
    letters = ("".join(rng.choice(list("ABCDEVHG"), 5)) for _ in range(50))
    cells = [f"{7590 + at}-{code}" for at, code in enumerate(letters)]
    assert list(column(cells)) == cells
    assert "amounts" not in caplog.text
