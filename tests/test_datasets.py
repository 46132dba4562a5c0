import shutil
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pandas as pd
import pytest

import bayesrace as br
from bayesrace import datasets
from bayesrace.datasets import sources

STUDY2_PATH = (
    "/Howchie/EMC2/94362e1085e27bb9fceac85f854a1c040cff657c/LogicalRules%20Test/Eidels2015.RData"
)


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    """Unless a test starts a server, downloads go to a loopback port that nothing listens on."""
    monkeypatch.delenv("BAYESRACE_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setattr(sources, "_HOST", f"http://127.0.0.1:{closed.getsockname()[1]}")
        yield


@pytest.fixture
def server(offline, monkeypatch):
    site = SimpleNamespace(files={}, requests=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            site.requests.append(self.path)
            self.send_response(200 if self.path in site.files else 404)
            self.end_headers()
            self.wfile.write(site.files.get(self.path, b""))

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        monkeypatch.setattr(sources, "_HOST", f"http://127.0.0.1:{http.server_port}")
        thread = threading.Thread(target=http.serve_forever, args=(0.01,))
        thread.start()
        yield site
        http.shutdown()
        thread.join()


@pytest.mark.parametrize(
    ("load", "source"),
    [(datasets.load_study1, datasets.STUDY1), (datasets.load_study2, datasets.STUDY2)],
)
def test_the_originals_give_exactly_the_csv(load, source, data_dir, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("BAYESRACE_DATA", str(data_dir))
    from_original = load()
    shown = capsys.readouterr().out
    assert "Eidels, Townsend, Hughes & Perry (2015)" in shown
    assert "GPL" in shown
    (tmp_path / source.csv).write_bytes((data_dir / source.csv).read_bytes())
    monkeypatch.setenv("BAYESRACE_DATA", str(tmp_path))
    pd.testing.assert_frame_equal(from_original.frame, load(quiet=True).frame, check_exact=True)
    assert from_original.channels == ("lower", "upper")
    assert not capsys.readouterr().out


def test_a_download_happens_once_and_again_if_the_copy_is_damaged(server, data_dir, tmp_path):
    server.files[STUDY2_PATH] = (data_dir / "originals" / "Eidels2015.RData").read_bytes()
    for _ in range(2):
        assert len(br.datasets.load_study2(cache=tmp_path)) == 14_400
    assert server.requests == [STUDY2_PATH]
    (tmp_path / "Eidels2015.RData").write_bytes(b"damaged")
    assert len(br.datasets.load_study2(cache=tmp_path)) == 14_400
    assert server.requests == [STUDY2_PATH] * 2


def test_a_download_with_the_wrong_checksum_is_not_kept(server, tmp_path):
    server.files[STUDY2_PATH] = b"something else"
    with pytest.raises(br.InputError, match="wrong checksum"):
        datasets.load_study2(cache=tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_missing_file_says_what_to_do(server, tmp_path):
    with pytest.raises(br.InputError, match=r"Could not download .*dots.rda.*HTTPError"):
        datasets.load_study1(cache=tmp_path)


def test_no_connection_says_what_to_do(tmp_path):
    with pytest.raises(br.InputError, match=r"Check the connection.*set BAYESRACE_DATA"):
        datasets.load_study2(cache=tmp_path)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("other.csv", "has none of originals/Eidels2015.RData"),
        ("Eidels2015.RData", "wrong checksum"),
        ("eidels2015_study2.csv", "has 1 trials, but Study 2 has 14,400"),
    ],
)
def test_a_folder_without_the_study_is_refused(name, message, tmp_path, monkeypatch):
    (tmp_path / name).write_text("participant,rule,lower,upper,response,rt\na,OR,1,1,yes,0.5\n")
    monkeypatch.setenv("BAYESRACE_DATA", str(tmp_path))
    with pytest.raises(br.InputError, match=message):
        datasets.load_study2(cache=tmp_path)


def test_the_audiovisual_originals_download_once_and_give_the_csv(
    server, data_dir, tmp_path, monkeypatch, capsys
):
    root = "/mickcrosse/AVSRT-Autism/a41eebf57ed82bb6a1695131d846a8fe847f285a/data"
    for path in (data_dir / "originals" / "crosse").glob("*.mat"):
        server.files[f"{root}/{path.name}"] = path.read_bytes()
    downloaded = datasets.load_audiovisual(cache=tmp_path)
    shown = capsys.readouterr().out
    assert "Crosse, Foxe, Tarrit, Freedman & Molholm" in shown
    assert "BSD 3-clause" in shown
    datasets.load_audiovisual(cache=tmp_path)
    assert sorted(server.requests) == sorted(server.files)
    shutil.copy(data_dir / "crosse2022_adults.csv.gz", tmp_path)
    monkeypatch.setenv("BAYESRACE_DATA", str(tmp_path))
    from_csv = datasets.load_audiovisual()
    pd.testing.assert_frame_equal(downloaded.frame, from_csv.frame, check_exact=True)
    assert (len(downloaded.participants), downloaded.withheld) == (75, "no")


def test_the_authors_trimming_keeps_their_trials(data_dir, reference_dir, monkeypatch):
    monkeypatch.setenv("BAYESRACE_DATA", str(data_dir))
    trimmed = datasets.load_audiovisual(trimmed=True)
    assert len(trimmed) == 67_891
    assert trimmed.exclusions[0] == ("with no response", 1940)
    assert sum(count for _, count in trimmed.exclusions) == 74_627 - 67_891
    counts = trimmed.frame.groupby(["participant", "audio", "visual"]).size()
    for row in pd.read_csv(reference_dir / "crosse2022_two_step.csv").itertuples():
        assert counts[str(row.participant)].tolist() == [row.n_visual, row.n_audio, row.n_both]
    # Only a block's first trial lacks a predecessor, however many were left out.
    assert (trimmed.frame["previous_audio"] == "none").sum() <= 747


def test_an_incomplete_set_of_originals_is_refused(data_dir, tmp_path, monkeypatch):
    shutil.copy(data_dir / "originals" / "crosse" / "sub_137.mat", tmp_path)
    monkeypatch.setenv("BAYESRACE_DATA", str(tmp_path))
    with pytest.raises(br.InputError, match=r"sub_161\.mat is missing"):
        datasets.load_audiovisual()
