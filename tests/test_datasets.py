import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pandas as pd
import pytest

import bayesrace as br
from bayesrace import datasets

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
        monkeypatch.setattr(datasets, "_HOST", f"http://127.0.0.1:{closed.getsockname()[1]}")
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
        monkeypatch.setattr(datasets, "_HOST", f"http://127.0.0.1:{http.server_port}")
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
