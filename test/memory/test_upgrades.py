import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from memory.diary import Diary

from egomem_ros.memory.finder import Finder
from egomem_ros.memory.memory import Memory
from egomem_ros.networks.descriptors import Describer
from egomem_ros.queries import Query
from egomem_ros.retrieval.isolation import Isolator
from egomem_ros.sensors.images import read_photo
from egomem_ros.settings import load_settings
from egomem_ros.store import schema, upgrades

VERSION_1 = Path(__file__).with_name("version_1.db")
DEMO = Path(__file__).parents[2] / "demo"
SHOE, STRANGER = ((DEMO / name).read_bytes() for name in ("query.jpg", "stranger.jpg"))


def tables(path):
    with closing(sqlite3.connect(path)) as db:
        db.row_factory = sqlite3.Row
        names = [row[0] for row in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        return {name: [dict(row) for row in db.execute(f"SELECT * FROM {name}")] for name in names}


def layout(path):
    with closing(sqlite3.connect(path)) as db:
        return {name: db.execute(f"PRAGMA table_info({name})").fetchall() for name in tables(path)}


def asked(finder):
    return [[match.object_id for match in finder.find(Query(image=photo)).matches] for photo in (SHOE, STRANGER)]


@pytest.fixture(params=["version 1", "other weights"])
def outdated(request, path):
    """Holds the shoe as object 1, and two made-up things."""
    perception = load_settings().perception
    (view,) = Describer(perception).views(Isolator(perception).cut_out(read_photo(SHOE))[:1], 1.0)
    with Diary(path) as diary:
        diary.show({1: None, 2: None, 3: None}, 5, views={1: view})
    changes = {
        "version 1": """ALTER TABLE views DROP fingerprint; ALTER TABLE about DROP fingerprinted_by;
            UPDATE summaries SET vector = substr(vector, 1, length(vector) - 256); PRAGMA user_version = 1""",
        "other weights": "UPDATE about SET fingerprinted_by = 7; UPDATE views SET fingerprint = zeroblob(256)",
    }
    with closing(sqlite3.connect(path)) as db:
        db.executescript(changes[request.param])
    return load_settings(memory=str(path))


def test_a_writer_upgrades_version_1_to_todays_layout_and_loses_nothing(path, tmp_path):
    shutil.copy(VERSION_1, path)
    for file in (path, tmp_path / "new.db"):
        Memory(load_settings(memory=str(file))).close()
    assert layout(path) == layout(tmp_path / "new.db")
    before, after = tables(VERSION_1), tables(path)
    for name in before.keys() - {"summaries", "sqlite_sequence"}:
        assert all(old.items() <= new.items() for old, new in zip(before[name], after[name], strict=True)), name
    assert {len(row["fingerprint"]) for row in after["views"]} == {256}
    assert len(after["summaries"]) == len(before["summaries"])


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

    shutil.copy(VERSION_1, path)
    monkeypatch.setattr(upgrades.gallery, "summarise_anew", interrupt)
    with pytest.raises(KeyboardInterrupt):
        Memory(load_settings(memory=str(path)))
    assert tables(path) == tables(VERSION_1)


def test_each_version_has_a_file_in_the_tests():
    assert all(VERSION_1.with_name(f"version_{n + 1}.db").exists() for n in range(schema.VERSION))
