from types import SimpleNamespace

import numpy as np

from egomem_ros.cli.main import main
from egomem_ros.lab.week.scoring import WeekScorer
from egomem_ros.lab.week.truth import Truth
from egomem_ros.records import Status

BOXES = np.array([[0, 0, 30, 30], [100, 0, 130, 30], [200, 0, 230, 30]])
CENTRES = np.array([[0, 0, 0], [1, 0, 0], [2, 0, 0], [np.nan] * 3])


def answer(thing, off=0.0):
    track = [(0, BOXES[thing - 1])]
    return SimpleNamespace(
        object_id=thing, position=CENTRES[thing - 1] + [off, 0, 0], track=track, status=Status.PRESENT
    )


def test_an_answer_must_show_the_thing_and_give_its_place():
    stamps, things = np.repeat(np.arange(5), 3), np.tile([1, 2, 3], 5)
    truth = Truth(0, CENTRES, np.arange(1, 5), stamps, things, BOXES[things - 1], np.full(15, 900))
    scorer = WeekScorer()
    scorer.add(truth, [{"stamp_ns": n, "id": thing, "box": BOXES[thing - 1]} for n, thing in zip(stamps, things)])
    by_photo = {1: answer(1, 0.1), 2: answer(1), 3: answer(3, 0.5), 4: None}
    day = scorer.end_day(lambda query: by_photo[query.image] if query.image else answer(query.object_id), int)
    assert (day.things, day.found, day.misled, day.refused) == (3, 1 / 3, 2 / 3, 1)
    assert (day.id_found, day.id_misled, day.ids_per_object, round(day.error_cm)) == (1, 0, 1, 10)


def test_a_small_week_is_rendered_replayed_and_scored(folders, tmp_path, capsys):
    scans, textures = folders
    line = f"bench week --weeks {tmp_path} --scans {scans} --textures {textures} --things 9 --days 1 --workers 1"
    assert main(line.split()) == 0
    names, values = (row.split() for row in capsys.readouterr().out.splitlines())
    day = dict(zip(names, map(float, values)))
    assert day["things"] >= 4
    assert day["id_found"] >= 0.5
