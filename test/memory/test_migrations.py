import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from memory.diary import Diary

from egomem_ros.memory.finder import Finder
from egomem_ros.memory.memory import Memory
from egomem_ros.networks.descriptors import Describer
from egomem_ros.queries import Query
from egomem_ros.retrieval.isolation import Isolator
from egomem_ros.sensors.images import read_photo
from egomem_ros.settings import load_settings
from egomem_ros.store import gallery, schema
from egomem_ros.tracking.tracker import Tracker

DEMO = Path(__file__).parents[2] / "demo"
SHOE, STRANGER = ((DEMO / name).read_bytes() for name in ("query.jpg", "stranger.jpg"))


def released(version):
    return Path(__file__).with_name(f"version_{version}.db")


def tables(path):
    with closing(sqlite3.connect(path)) as db:
        db.row_factory = sqlite3.Row
        names = [row[0] for row in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        return {name: [dict(row) for row in db.execute(f"SELECT * FROM {name}")] for name in names}


def layout(path):
    """Returns each table's columns and references, and the indexes and triggers."""
    with closing(sqlite3.connect(path)) as db:
        columns = {name: db.execute(f"PRAGMA table_info({name})").fetchall() for name in tables(path)}
        references = {name: {row[2:] for row in db.execute(f"PRAGMA foreign_key_list({name})")} for name in columns}
        return columns, references, set(db.execute("SELECT name, tbl_name FROM sqlite_master WHERE sql != ''"))


def vector(blob):
    return None if blob is None else pytest.approx(np.frombuffer(blob, "<f8"))


def asked(finder):
    return [[match.object_id for match in finder.find(Query(image=photo)).matches] for photo in (SHOE, STRANGER)]


@pytest.fixture(params=["version 1", "version 2", "other weights"])
def outdated(request, path):
    """Holds the shoe as its only view of object 1, among made-up things."""
    perception = load_settings().perception
    (view,) = Describer(perception).views(Isolator(perception).cut_out(read_photo(SHOE))[:1], 1.0)
    if request.param == "other weights":
        with Diary(path) as diary:
            diary.show({1: None, 2: None, 3: None}, 5, views={1: view})
    else:
        shutil.copy(released(request.param[-1]), path)
    with closing(sqlite3.connect(path)) as db, db:
        if request.param == "other weights":
            db.execute("UPDATE embeddings SET made_by = 'others' WHERE name = 'reid'")
            db.execute("UPDATE views SET vector = zeroblob(length(vector))")
        else:
            db.execute(
                "UPDATE crops SET jpeg = ?, mask = ? WHERE view_id IN (SELECT id FROM views WHERE object_id = 1)",
                (view.crop, view.mask),
            )
    return load_settings(memory=str(path))


@pytest.mark.parametrize("version", range(1, schema.VERSION + 1))
def test_a_file_of_each_version_gets_todays_layout(version, path, tmp_path):
    shutil.copy(released(version), path)
    for file in (path, tmp_path / "new.db"):
        Memory(load_settings(memory=str(file))).close()
    assert layout(path) == layout(tmp_path / "new.db")
    before, after = tables(released(version)), tables(path)
    for name in ("frames", "boxes", "crops"):
        assert len(before[name]) == len(after[name])
        assert all(old.items() <= new.items() for old, new in zip(before[name], after[name]))
    assert all(len(before[name]) == len(after[name]) for name in ("views", "summaries", "appearances", "shown"))
    assert {len(row["vector"]) for row in after["views"]} == {2 * (384 + 324 + 128)}


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("written", [False, True])
def test_ids_names_places_and_history_come_through_whole(version, written, path):
    shutil.copy(released(version), path)
    settings, old = load_settings(memory=str(path)), tables(path)
    if written:
        with Memory(settings) as memory:
            assert Tracker(settings.tracker, memory.recall()).world.objects.count == len(old["objects"])
    appearances = {row["id"]: row for row in old["appearances"]}
    with Finder(settings) as finder:
        assert len(finder.objects()) == len(old["objects"]) > 1
        for row in old["objects"]:
            (match,), latest = finder.find(Query(object_id=row["id"])).matches, appearances[row["latest"]]
            assert (match.name, match.label, match.status, match.first_seen_ns) == tuple(
                row[column] for column in ("name", "label", "status", "first_seen_ns")
            )
            assert (match.last_seen_ns, match.frame_id) == (latest["end_ns"], latest["frame_id"])
            assert match.position == vector(latest["position"]) and match.seen_from.ravel() == vector(latest["pose"])
            assert [
                (each.kind, each.stamp_ns, each.position, each.merged_id) for each in finder.history(row["id"])
            ] == [
                (each["kind"], each["stamp_ns"], vector(each["position"]), each["merged_id"])
                for each in old["events"]
                if each["object_id"] == row["id"]
            ]
        for row in old["retired"]:
            matches = finder.find(Query(object_id=row["id"])).matches
            assert [match.object_id for match in matches] == ([row["survivor"]] if row["survivor"] else [])


def test_faces_in_the_frames_of_an_earlier_release_are_blurred_for_good(path):
    portrait = pytest.importorskip("matplotlib.cbook").get_sample_data("grace_hopper.jpg", asfileobj=False)
    jpeg = Path(portrait).read_bytes()
    shutil.copy(released(2), path)
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE frames SET jpeg = ?", (jpeg,))
    Memory(load_settings(memory=str(path))).close()
    before, after = (read_photo(each)[130:330, 170:360] for each in (jpeg, tables(path)["frames"][0]["jpeg"]))
    assert np.abs(np.diff(after.astype(int), axis=1)).mean() < 0.15 * np.abs(np.diff(before.astype(int), axis=1)).mean()
    assert jpeg[20_000:20_040] not in path.read_bytes()


def test_unverified_objects_stay_so(path):
    shutil.copy(released(2), path)
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE objects SET status = CASE id WHEN 1 THEN 'unverified' ELSE 'present' END")
    with Finder(load_settings(memory=str(path))) as finder:
        assert {each.object_id for each in finder.objects() if each.status == "unverified"} == {1}


def test_a_reader_answers_from_an_outdated_file_without_changing_it_and_follows_its_upgrade(outdated, path):
    content = path.read_bytes()
    with Finder(outdated) as finder:
        assert asked(finder) == [[1], []]
        assert path.read_bytes() == content
        with Memory(outdated) as memory:
            assert asked(finder) == [[1], []]
            memory.forget(1)
        assert asked(finder) == [[], []]


def test_an_interrupted_upgrade_leaves_the_file_as_it_was(path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    shutil.copy(released(1), path)
    monkeypatch.setattr(gallery, "summarise_anew", interrupt)
    with pytest.raises(KeyboardInterrupt):
        Memory(load_settings(memory=str(path)))
    assert tables(path) == tables(released(1))
