import gzip
import http.server
import threading

import pytest

from harness.search.stages import make_task
from trials.errors import InputError
from trials.fit.data import published
from trials.fit.data.settings import FitSettings
from trials.fit.data.transactions import read_transactions


@pytest.fixture
def server(monkeypatch, tmp_path):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests += 1
            self.send_response(200)
            self.send_header("Content-Length", str(len(server.body) + server.missing))
            self.end_headers()
            self.wfile.write(server.body)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.missing = 0, 0
        server.body = gzip.compress(b'{"user_id": "1", "item_id": "2", "size": 3, "fit": "fit"}\n' * 82_790)
        monkeypatch.setitem(published.URLS, "modcloth", f"http://127.0.0.1:{server.server_port}/modcloth.json")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def test_a_file_is_downloaded_once(server):
    assert published.fetch("modcloth").read_bytes() == published.fetch("modcloth").read_bytes() == server.body
    assert server.requests == 1


@pytest.mark.parametrize("fault", ["cut off", "cut off unannounced", "a proxy's page", "another file"])
def test_a_failed_download_says_what_to_fetch_and_leaves_nothing(server, tmp_path, fault):
    bodies = {"a proxy's page": b"<html>Sign in</html>", "another file": gzip.compress(b"{}\n")}
    server.body, server.missing = bodies.get(fault, server.body[:-10]), 10 * (fault == "cut off")
    with pytest.raises(InputError, match=r"(?s)Fetch http://127.*--data modcloth.json"):
        published.fetch("modcloth")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_bad_file_in_the_cache_is_downloaded_again(server):
    published.fetch("modcloth").write_text("<html>")
    assert published.fetch("modcloth").read_bytes() == server.body


@pytest.mark.realdata
def test_the_real_file_is_recognised(real_data):
    dataset = make_task("fit", {}).load(str(real_data / "renttherunway.parquet"), "time")
    assert dataset.published_as == "RentTheRunway"


@pytest.mark.realdata
@pytest.mark.parametrize(("name", "height"), [("modcloth", 167.64), ("renttherunway", 172.72)])
def test_the_original_json_lines_are_read(real_data, name, height):
    rows = read_transactions(real_data / f"{name}-sample.json", FitSettings()).transactions
    assert len(rows.label) == 100
    assert rows.purchases.numbers["height"][0] == pytest.approx(height)
