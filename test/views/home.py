"""A small home with all that the page must tell apart, and `egomem serve` on it."""

import subprocess
import sys
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np

from egomem_ros.queries import Area

HOSTILE = "</script><img src=x onerror=\"document.title='run'\"><!-- $data & Tasse"
COUNT = 30
CAFE, MOVED, NAMED, MISSING, STACK, UNPLACED, ELSEWHERE, REFOUND = 1, 2, 3, 4, (5, 6, 7), 8, 9, 10
PLACES = {n: (n % 6, n // 6, 1) for n in range(1, COUNT + 1)} | {n: (5, 0, n / 4) for n in STACK} | {UNPLACED: None}
NEW_PLACES = {MOVED: (3.5, 2.5, 1), REFOUND: (0.5, 3.5, 1)}
DAY = 864_000  # frames


def furnish(diary):
    """Object 2 is moved on the first day, by a doubtful link. On the third, 4 goes missing and 10 is moved."""

    def appear(places):
        diary.show(places, 4, pictured=True, events=[("appeared", n, place) for n, place in places.items()])

    def arrive(object_id, kind):
        stay_id, place = 100 + object_id, NEW_PLACES[object_id]
        diary.show({stay_id: place}, 4, pictured=True)
        diary.link(stay_id, object_id, object_id, 0.6 if object_id == MOVED else 0.99, events=[(kind, stay_id, place)])

    appear({ELSEWHERE: PLACES[ELSEWHERE]})
    diary.begin(2, 2)
    appear({n: place for n, place in PLACES.items() if n != ELSEWHERE})
    arrive(MOVED, "moved")
    diary.frame += 2 * DAY
    diary.send(events=[("missing", n, PLACES[n]) for n in (MISSING, REFOUND)])
    arrive(REFOUND, "found_again")
    for object_id, name in {CAFE: "Café", NAMED: HOSTILE, 12: "Große Dose 21"}.items():
        diary.memory.name(object_id, name)
    diary.memory.name_area(Area("shelf <b>", np.array([[4.6, -0.4], [5.4, 0.4]])))


@contextmanager
def serving(*words, **options):
    """Yields the address that the server prints."""
    command = [sys.executable, "-m", "egomem_ros", "serve", "--port", "0", *map(str, words)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options) as server:
        try:
            address = server.stdout.readline().strip()
            assert address, server.stderr.read()
            yield address
        finally:
            server.terminate()
        assert (server.wait(60), server.stderr.read()) == (143, "")


def ask(address, path, body=None, key=None, **headers):
    parts = urlsplit(address)
    key = parts.fragment if key is None else f"key={key}"
    with closing(HTTPConnection("127.0.0.1", parts.port)) as connection:
        headers = {name.replace("_", "-"): value.format(port=parts.port) for name, value in headers.items()}
        connection.request(
            "GET" if body is None else "POST", f"{path}{'&' if '?' in path else '?'}{key}", body, headers
        )
        response = connection.getresponse()
        return response.status, response.read(), response.headers
