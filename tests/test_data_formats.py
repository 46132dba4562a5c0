"""Workbooks, Parquet, JSON and Polars; limits; and labels that must stay text."""

import gzip
import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesrace.data import limits, read_trials
from bayesrace.errors import DataWarning, InputError

HEADER = ["participant", "response", "rt", "block", "onset"]
ROWS = [["007", "left", 0.4, 1, 1.234], ["007", None, None, 1, 250], ["Zoë", "right", 1.25, 2, 3]]
FRAME = pd.DataFrame(ROWS, columns=HEADER)
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def assert_same(trials):
    pd.testing.assert_frame_equal(trials.frame, read_trials(FRAME).frame)


def write_book(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.parquet", FRAME.to_parquet),
        ("a.xlsx", lambda path: FRAME.to_excel(path, index=False, startrow=2, startcol=1)),
        ("a.json", lambda path: path.write_text(json.dumps(RECORDS))),
        ("a.json.gz", lambda path: path.write_bytes(gzip.compress(json.dumps(RECORDS).encode()))),
        ("b.json", lambda path: path.write_text(json.dumps({"trials": RECORDS}))),
        ("a.jsonl", lambda path: path.write_text("\n".join(map(json.dumps, RECORDS)))),
    ],
)
def test_formats_give_the_same_trials(tmp_path, name, write):
    write(tmp_path / name)
    assert_same(read_trials(tmp_path / name))
    assert_same(read_trials(tmp_path))


def test_polars_and_parquet_keep_declared_orders_and_text(tmp_path):
    assert_same(read_trials(pl.DataFrame(RECORDS, infer_schema_length=None)))
    frame = pl.from_pandas(FRAME).with_columns(
        load=pl.Series(["low", "high", "low"], dtype=pl.Enum(["low", "high"])),
        cue=pl.Series(["b", "a", "b"], dtype=pl.Categorical),
        code=pl.Series(["1", "2", "1"]),
        presses=pl.Series([[1], [], [1, 2]]),
    )
    frame.drop("cue").write_parquet(tmp_path / "a.parquet")
    for trials in (read_trials(frame), read_trials(tmp_path / "a.parquet")):
        assert trials.frame.load.cat.categories.tolist() == ["low", "high"]
        assert trials.frame.code.cat.categories.tolist() == ["1", "2"]
    assert read_trials(frame).frame.cue.cat.categories.tolist() == ["a", "b"]


def test_the_sheet_with_trials_is_found_and_merged_cells_are_filled(tmp_path):
    book = write_book(tmp_path / "a.xlsx", notes=[["rt", "in s"]], data=[["Study"], HEADER, *ROWS])
    book["data"].merge_cells("A3:A4")
    book.save(tmp_path / "a.xlsx")
    assert_same(read_trials(tmp_path / "a.xlsx"))
    book["data"]["C5"] = "#DIV/0!"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="'#DIV/0!' in line 5"):
        read_trials(tmp_path / "a.xlsx")


@pytest.mark.parametrize(("suffix", "blocks"), [("xls", [1, 1, 2]), ("ods", [1, np.nan, 2])])
def test_old_excel_and_opendocument_workbooks(suffix, blocks):
    path = Path(__file__).parent / "workbooks" / f"trials.{suffix}"
    assert_same(read_trials(path, sheet="data"))
    np.testing.assert_array_equal(read_trials(path, sheet="merged").frame.block, blocks)
    with pytest.raises(InputError, match="the sheets 'data', 'merged'"):
        read_trials(path)


def test_several_sheets_of_trials_need_a_choice(tmp_path):
    path, header = tmp_path / "a.xlsx", ["response", "rt"]
    write_book(path, s10=[header, ["a", 0.4]], s2=[header, ["b", 0.5]], notes=[["Room 4"]])
    with pytest.raises(InputError, match=r"sheet='\*'"):
        read_trials(path)
    with pytest.raises(InputError, match="no sheet 's3'"):
        read_trials(path, sheet="s3")
    assert read_trials(path, sheet="s2").frame.rt.tolist() == [0.5]
    assert read_trials(path, sheet="*").frame.participant.tolist() == ["s10", "s2"]


def test_a_folder_may_mix_formats_without_reading_anyone_twice(tmp_path):
    FRAME[:2].to_csv(tmp_path / "a.csv", index=False)
    FRAME[:2].to_excel(tmp_path / "a.xlsx", index=False)
    FRAME[2:].to_excel(tmp_path / "b.xlsx", index=False)
    assert read_trials(tmp_path).frame.rt.fillna(0).tolist() == [0.4, 0, 1.25]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", '[{"rt": 0.4', "not valid JSON"),
        ("a.json", "[]", "no trials"),
        ("a.json", "[1, 2]", "no list of records"),
        ("a.json", '{"a": [{}], "b": [{}]}', "under 'a', 'b'"),
        ("a.json", '[{"rt": 0.4, "response": " "}, {"rt": -1, "response": " "}]', "record 2 "),
        ("a.parquet", "rt\n0.4", "as Parquet"),
        ("a.sav", "", "as CSV"),
    ],
)
def test_damaged_files_are_explained(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read_trials(tmp_path / name)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_other_encodings_are_read_when_named(tmp_path, encoding):
    (tmp_path / "a.txt").write_text("participant\tresponse\trt\nZoë\ta\t0.4", encoding=encoding)
    with pytest.raises(InputError, match=f"encoding='{encoding}'"):
        read_trials(tmp_path)
    assert read_trials(tmp_path, encoding=encoding).participants == ("Zoë",)


@pytest.mark.parametrize(
    "text",
    [
        "response rt\na  400\nb 1250\n",
        "The response and rt of each trial\nresponse,rt\na,400\nb,1250\n",
        "response;rt\na;\uff14\uff10\uff10\nb;1\u202f250\n",
    ],
)
def test_other_ways_to_type_a_table(tmp_path, text):
    (tmp_path / "a.txt").write_text(text, encoding="utf-8")
    assert read_trials(tmp_path, rt_unit="ms").frame.rt.tolist() == [0.4, 1.25]


def test_no_row_is_lost_without_a_word(tmp_path):
    (tmp_path / "a.csv").write_text("response,rt\na,0.4\nresponse,rt\nb,0.5\n")
    assert read_trials(tmp_path).exclusions == (("repeating the header", 1),)
    (tmp_path / "b.csv").write_text("response,rt\nb,0.5\n")
    with pytest.warns(DataWarning, match=r"no trials from \S*b\.csv"):
        read_trials(tmp_path, rows="response == 'a'")
    (tmp_path / "b.csv").write_text("response,rt\nb,0.5\n,\nb,0.6\n")
    with pytest.warns(DataWarning, match="1 blank rows"):
        read_trials(tmp_path)
    (tmp_path / "b.csv").write_text("a,0.7\nresponse,rt\nb,0.5\n")
    with pytest.warns(DataWarning, match="above the header"):
        read_trials(tmp_path)


@pytest.mark.parametrize("limit", ["MOST_ROWS", "MOST_COLUMNS", "MOST_CELLS"])
def test_limits_hold_for_every_source(tmp_path, monkeypatch, limit):
    FRAME.to_csv(tmp_path / "a.csv")
    FRAME.to_excel(tmp_path / "a.xlsx")
    FRAME.to_parquet(tmp_path / "a.parquet")
    FRAME.to_json(tmp_path / "a.json", orient="records")
    monkeypatch.setattr(limits, limit, 2)
    for source in (FRAME, *tmp_path.iterdir()):
        with pytest.raises(InputError, match="the limit is 2"):
            read_trials(source)


def test_limits_on_channels_and_unpacked_text(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="17 channels, but the limit is 16"):
        read_trials(tmp_path / "unopened.csv", channels=[f"c{n}" for n in range(17)])
    FRAME.to_csv(tmp_path / "a.csv.gz")
    monkeypatch.setattr(limits, "MOST_BYTES", 20)
    with pytest.raises(InputError, match="over 20 bytes"):
        read_trials(tmp_path)


@settings(max_examples=30)
@given(st.text("='+-@1a,\"", min_size=1, max_size=4))
def test_labels_stay_text_in_a_csv(tmp_path_factory, label):
    path = tmp_path_factory.getbasetemp() / "labels.csv"
    frame = pd.DataFrame({"participant": label, "response": "=1+1", "rt": 0.5, "@x": [-1.5, 2]})
    trials = read_trials(frame)
    trials.to_csv(path)
    written = pd.read_csv(path, dtype=str)
    assert (written.response[0], written["'@x"][0]) == ("'=1+1", "-1.5")
    assert not written.participant[0].startswith(("=", "@"))
    pd.testing.assert_frame_equal(read_trials(path).frame, trials.frame)


def test_labels_stay_text_in_a_notebook():
    frame = pd.DataFrame({"participant": "<b>", "stimulus": "<b>$x$", "response": "<b>$x$"}, [0])
    page = read_trials(frame.assign(rt=0.5, **{"<b>": 1}))._repr_html_()
    assert "<b>" not in page
    assert "<td>&lt;b&gt;$x$</td>" in page
    assert "mathjax_ignore" in page


def test_printing_points_at_what_is_suspicious():
    rt = np.r_[0.01, 0.02, np.linspace(0.3, 1, 40), [4] * 6, np.nan]
    who = ["a"] * 24 + ["b"] * 24 + ["c"]
    frame = pd.DataFrame({"participant": who, "response": ["x", "y"] * 24 + [None], "rt": rt})
    text = repr(read_trials(frame))
    for note in ("under 0.1 s: 2", "deadline=4", "No responses at all from c", "trials from c"):
        assert note in text
    assert "Note" not in repr(read_trials(frame[2:42]))
