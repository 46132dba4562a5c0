"""Files as people and spreadsheets save them."""

import pandas as pd
import pytest

from bayesrace.data import read_trials
from bayesrace.errors import DataWarning, InputError

CLEAN = """participant,rule,lower,upper,response,rt,soa
007,OR,1,0,yes,0.412,0.5
007,OR,0,0,no,1.250,1.5
10,AND,1,1,,,0.5
10,AND,2,1,yes,0.538,1.5
"""

SAME_TRIALS = {
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "title": 'Dots, "second run\n\n' + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n,,,,,,\n"),
    "spaces": CLEAN.replace(",", " , "),
    "letter case": CLEAN.swapcase().replace("SOA", "soa"),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "NA": CLEAN.replace(",,,", ",NA,NA,"),
}


def read(path, text=None, **arguments):
    if text is not None:
        path.write_bytes(text.encode())
    return read_trials(path, channels=["lower", "upper"], **arguments)


def write_person(path, rts):
    path.parent.mkdir(exist_ok=True)
    pd.DataFrame({"response": "left", "rt": rts}).to_csv(path, index=False)


@pytest.fixture
def clean(tmp_path):
    return read(tmp_path / "clean.csv", CLEAN)


def test_the_clean_file(clean):
    assert clean.participants == ("007", "10")
    assert clean.frame.rt.fillna(-1).tolist() == [0.412, 1.25, -1, 0.538]
    assert clean.frame.soa.tolist() == [0.5, 1.5, 0.5, 1.5]


@pytest.mark.parametrize("variant", SAME_TRIALS)
def test_variants_give_the_same_trials(tmp_path, clean, variant):
    pd.testing.assert_frame_equal(read(tmp_path / "v.csv", SAME_TRIALS[variant]).frame, clean.frame)


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip"])
def test_compressed_files(tmp_path, clean, suffix):
    clean.to_csv(tmp_path / f"trials.csv.{suffix}")
    pd.testing.assert_frame_equal(read(tmp_path / f"trials.csv.{suffix}").frame, clean.frame)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (CLEAN.splitlines()[0], "no trials"),
        (CLEAN + "10,AND,1,1\n", "line 6 "),
        (CLEAN.replace("0.412", "0,412"), "line 2 "),
        (CLEAN.replace("0.412,", '0.412,"'), "quotes on line 2 "),
        (CLEAN.replace("soa", "rt"), "more than one column called 'rt'"),
        ("Title\n\n" + CLEAN.replace("1.250", "-999"), "'-999' in line 5 of"),
    ],
)
def test_damaged_files_are_explained(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path / "bad.csv", text)


@pytest.mark.parametrize("slow", ["1,250", "1.250"])
def test_a_possible_thousands_separator_is_not_guessed(tmp_path, slow):
    (tmp_path / "ms.csv").write_text(f"response;rt\na;412\nb;{slow}\n")
    with pytest.raises(InputError, match=r"line 3 .*thousands"):
        read_trials(tmp_path / "ms.csv", rt_unit="ms")


def test_unreadable_files_are_explained(tmp_path):
    for name, message in [
        ("a.csv", "UTF-8"),
        ("a.csv.gz", "Cannot read"),
        ("a.xlsx", "a workbook"),
    ]:
        (tmp_path / name).write_bytes(CLEAN.encode("utf-16"))
        with pytest.raises(InputError, match=message):
            read(tmp_path / name)
    with pytest.raises(InputError, match="No file"):
        read(tmp_path / "absent.csv")


def test_a_damaged_covariate_is_pointed_out(tmp_path):
    rows = "".join(f"a,0.5,{soa}\n" for soa in [*range(12), "?"])
    (tmp_path / "a.csv").write_text("response,rt,soa\n" + rows)
    with pytest.warns(DataWarning, match=r"'\?' in line 14"):
        read_trials(tmp_path / "a.csv")


@pytest.mark.parametrize("soa", ["1.200", "1.200,5"])
def test_a_covariate_with_thousands_separators_is_pointed_out(tmp_path, soa):
    (tmp_path / "a.csv").write_text(f"response;rt;soa\na;0,5;0,25\na;0,6;{soa}\n")
    with pytest.warns(DataWarning, match=r"line 3 .*thousands"):
        read_trials(tmp_path / "a.csv")


def test_files_name_their_participants(tmp_path):
    write_person(tmp_path / "s10.csv.gz", [0.5, 0.6])
    (tmp_path / "s2.tsv").write_text("RT\tResponse\n0.4\tright\n")
    for source in (tmp_path, tmp_path / "s*"):
        trials = read_trials(source)
        assert trials.frame.to_numpy().tolist() == [
            ["s2", "right", 0.4],
            ["s10", "left", 0.5],
            ["s10", "left", 0.6],
        ]


@pytest.mark.parametrize(("usual", "odd", "unit"), [(0.4, 375, None), (400, 0.375, "ms")])
def test_the_file_in_another_unit_is_named(tmp_path, usual, odd, unit):
    for name, rt in {"a": usual, "b": odd, "c": usual * 1.1}.items():
        write_person(tmp_path / f"{name}.csv", [rt] * 3)
    with pytest.raises(InputError, match=r"see file \S*b\.csv \(median [\d.]+\), against"):
        read_trials(tmp_path, rt_unit=unit)


def test_files_of_one_name_are_not_pooled(tmp_path):
    write_person(tmp_path / "ann" / "data.csv", [0.4])
    write_person(tmp_path / "bob" / "data.csv", [0.5])
    with pytest.raises(InputError, match="share a name"):
        read_trials(tmp_path / "*" / "data.csv")


def test_copied_unread_and_incomplete_files_are_named(tmp_path):
    write_person(tmp_path / "a.csv", [0.4])
    write_person(tmp_path / "b.csv", [0.4])
    with pytest.warns(DataWarning, match="same trials"):
        read_trials(tmp_path)
    write_person(tmp_path / "b.csv", [0.5])
    write_person(tmp_path / "c.txt", [0.6])
    with pytest.warns(DataWarning, match=r"not c\.txt"):
        read_trials(tmp_path)
    (tmp_path / "c.csv").write_text("response,latency\nleft,0.5\n")
    with pytest.raises(InputError, match=r"'rt' is in some files but not in \S*c\.csv"):
        read_trials(tmp_path)
