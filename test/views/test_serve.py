"""`egomem serve` without a browser: whom it refuses, and bad requests. Each goes to a server that the test started."""

import json
import os
import socket
from contextlib import closing
from urllib.parse import urlsplit

import pytest
from views.home import COUNT, ask, serving

from egomem_ros.cli.main import main
from egomem_ros.memory.finder import Finder
from egomem_ros.settings import load_settings
from egomem_ros.store import overview
from egomem_ros.store.reader import Reader

RENAMING = json.dumps({"action": "name", "id": 1, "name": "taken"})


@pytest.fixture
def unchanged(home):
    def objects():
        with Finder(load_settings(memory=home)) as finder:
            return repr((finder.objects(), finder.areas(), finder.awaited()))

    before = objects()
    yield
    assert objects() == before


def test_it_listens_on_loopback_and_the_bare_page_holds_nothing(live):
    assert urlsplit(live).hostname == "127.0.0.1"
    status, page, headers = ask(live, "/", key="")
    assert status == 200 and "Café".encode() not in page and urlsplit(live).fragment[4:].encode() not in page
    assert (headers["Content-Security-Policy"], headers["Cache-Control"]) == ("frame-ancestors 'none'", "no-store")
    for host in ("127.0.0.1:{port}", "localhost:{port}", "[::1]:9000"):  # the last as through a tunnel
        assert ask(live, "/api/crop?id=1", Host=host, Origin=f"http://{host}")[1].startswith(b"\xff\xd8")


@pytest.mark.parametrize(
    "stranger",
    [
        {"key": ""},
        {"key": "%C3%A9" * 24},
        {"Host": "example.org:{port}"},
        {"Host": "127.0.0.1.example.org:{port}", "Origin": "http://127.0.0.1.example.org:{port}"},
        {"Origin": "http://example.org"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "cross-site"},
        {"Sec_Fetch_Site": "same-site"},
    ],
    ids=str,
)
def test_other_sites_and_other_users_can_neither_read_nor_write(live, unchanged, stranger):
    for path, body in (("/api/things", None), ("/api/crop?id=1", None), ("/api/tell", RENAMING)):
        status, answer, _ = ask(live, path, body, **stranger)
        assert (status, json.loads(answer)["code"]) == (403, "refused")


def test_a_bad_request_gets_a_code_and_one_line_and_changes_nothing(live, unchanged):
    paths = "object", "object?id=-1", f"object?id={10**30}", "things?count=201", "things?show=x", "things?ids=1,x"
    paths += "things?since=nan", "marks", "marks?bounds=0,0,1", "marks?bounds=0,0,1,inf", f"things?words={'a+' * 21}"
    told = [
        {"action": "name", "id": 1},
        {"action": "name", "id": 1, "name": "\x1b[2J"},
        {"action": "name", "id": 1, "name": "\ud800"},
        {"action": "merge", "id": 1, "other": 1},
        {"action": "put_down", "id": 1, "position": "1,2,nan"},
        {"action": "name_area", "name": "line", "corners": "0,0,0,1"},
        {"action": "enrol", "name": "x", "photo": "é"},
        {"action": "enrol", "name": "x", "photo": "AAAA"},
        {"action": ["close"]},
        [],
    ]
    requests = [
        *((path, None) for path in paths),
        *(("tell", body) for body in (*map(json.dumps, told), "{", "[" * 9999)),
    ]
    for path, body in [*requests, ("ask", ""), ("ask", "no photo"), ("ask?text=%00", "")]:
        answer = json.loads(ask(live, f"/api/{path}", body)[1])
        assert answer["code"] == "bad_query" and "\n" not in answer["message"], (path, body)
    for path, body in (("object?id=999", None), ("frame?tick=999", None), ("tell", '{"action": "forget", "id": 999}')):
        assert ask(live, f"/api/{path}", body)[0] == 404


def test_a_key_can_be_kept_from_run_to_run(home, live):
    with serving("--memory", home, env=os.environ | {"EGOMEM_PAGE_KEY": "sixteen-letters-"}) as address:
        assert address.endswith("/#key=sixteen-letters-")
        assert ask(address, "/api/summary")[0] == 200
        assert ask(address, "/api/summary", key=urlsplit(live).fragment[4:])[0] == 403


def test_what_keeps_it_from_starting_gets_one_line(home, tmp_path, capsys, monkeypatch):
    def said(*words):
        assert main(["serve", "--memory", str(home), *map(str, words)]) == 1
        (line,) = capsys.readouterr().err.splitlines()
        return line

    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in said("--port", taken.getsockname()[1])
    assert "--port must" in said("--port", 70000)
    assert "there is no memory" in said("--port", 0, "--memory", tmp_path / "none.db")
    monkeypatch.setenv("EGOMEM_PAGE_KEY", "1234")
    assert "16 or more" in said("--port", 0)


def test_reading_in_bulk_agrees_with_reading_one_by_one(home):
    with Finder(load_settings(memory=home)) as finder, closing(Reader(home).file) as file, file.transaction() as db:
        objects, changes, bulk = finder.objects(), finder.changes(), overview.read(db)
        for most in (1, 3, 10, 100):
            assert repr(overview.newest_changes(db, 0, most)) == repr(changes[::-1][:most])
    assert len(objects) == COUNT
    rows = zip(bulk.ids, bulk.names, bulk.labels, bulk.statuses, bulk.in_hand)
    assert list(rows) == [(each.object_id, each.name, each.label, each.status, each.in_hand) for each in objects]
    positions = [[float("nan")] * 3 if each.position is None else each.position for each in objects]
    assert bulk.positions.ravel() == pytest.approx([value for each in positions for value in each], nan_ok=True)
