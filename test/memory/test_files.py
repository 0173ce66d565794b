"""The file is backed up, restored, deleted, replaced and damaged."""

import os
import shutil
import time
from pathlib import Path

import numpy as np
import pytest
from memory.diary import Diary
from memory.test_store import assert_whole, child

from egomem_ros.cli.main import main
from egomem_ros.memory.finder import Finder
from egomem_ros.settings import load_settings
from egomem_ros.store.errors import DisplacedError

HERE = 1, 0, 1


def ids(path):
    with Finder(load_settings(memory=str(path))) as finder:
        return sorted(match.object_id for match in finder.objects())


def egomem(*words):
    return main(list(map(str, words)))


@pytest.fixture
def other(tmp_path):
    with Diary(tmp_path / "other.db") as diary:
        diary.show({7: HERE}, 3)
    return tmp_path / "other.db"


def kill_a_writer(path):
    def write(pipe):
        diary = Diary(path)
        diary.show({1: HERE, 2: HERE}, 20, pictured=True)
        diary.memory.flush()
        os.write(pipe, b"!")
        time.sleep(60)

    with child(write) as pipe:
        pipe.read(1)
    assert Path(f"{path}-wal").stat().st_size


def test_a_backup_is_made_beside_a_writer_and_a_restore_says_why_not(diary, path, tmp_path, capsys):
    diary.show({1: HERE}, 3)
    diary.memory.flush()
    for _ in range(2):
        assert egomem("backup", copy := tmp_path / "copy.db", "--memory", path) == 0
    diary.show({2: HERE}, 3)
    assert [file.name for file in tmp_path.glob("copy*")] == ["copy.db"] and copy.stat().st_mode & 0o777 == 0o600
    assert egomem("restore", copy, "--memory", path) == 1
    assert "being written by another egomem; stop that one first" in capsys.readouterr().err
    assert (ids(copy), diary.match(2).object_id) == ([1], 2)


def test_a_restore_after_a_kill_keeps_the_memory_that_was_there(path, other, capsys):
    kill_a_writer(path)
    with Finder(load_settings(memory=str(path))) as reader:
        assert egomem("restore", other, "--memory", path) == 0
        assert [match.object_id for match in reader.objects()] == [7]
    assert ids(Path(capsys.readouterr().out.split()[-1])) == [1, 2]
    assert_whole(path)


def test_a_copy_put_in_a_killed_writers_place_does_not_get_its_log(path, other):
    kill_a_writer(path)
    shutil.copy(other, path)
    assert ids(path) == [7] and path.read_bytes() == other.read_bytes()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["backup", "notes.txt"], "notes.txt is not a memory"),
        (["backup", "other.db"], "is the memory"),
        (["backup", "other.db-wal"], "is the memory"),
        (["backup", "absent/copy.db"], "a folder that exists"),
        (["restore", "notes.txt"], "notes.txt is not a memory"),
        (["restore", "absent.db"], "no memory at absent.db"),
        (["restore", "cut.db"], "cut.db is damaged"),
    ],
)
def test_a_bad_backup_or_restore_changes_nothing(other, tmp_path, monkeypatch, capsys, words, cause):
    monkeypatch.chdir(tmp_path)
    Path("notes.txt").write_text("shopping list\n" * 50)
    Path("cut.db").write_bytes(other.read_bytes()[:-4096] + bytes(4096))
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    assert egomem(*words, "--memory", other) == 1
    assert cause in capsys.readouterr().err
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("fate", "left"),
    [("was deleted", []), ("moved", []), ("was replaced", [7]), ("was overwritten", [7]), ("lost its log", [1])],
)
def test_a_writer_tells_when_its_file_is_taken_away_and_spoils_no_other(path, other, fate, left):
    with pytest.raises(DisplacedError, match=fate), Diary(path) as diary:
        diary.show({1: HERE}, 20, pictured=True)
        diary.memory.flush()
        {
            "was deleted": path.unlink,
            "moved": lambda: path.replace(other),
            "was replaced": lambda: other.replace(path),
            "was overwritten": lambda: shutil.copy(other, path),
            "lost its log": Path(f"{path}-wal").unlink,
        }[fate]()
        diary.show({2: HERE}, 20)
    assert not Path(f"{path}-wal").exists()
    with Diary(path):
        assert ids(path) == left
    assert_whole(path)
    assert fate != "moved" or ids(other) == [1]


def test_a_flipped_bit_gives_an_answer_or_one_line(path, capsys):
    whole = Path(__file__).with_name("version_3.db").read_bytes()
    rng, errors = np.random.default_rng(0), []
    pages = np.frombuffer(whole, np.uint8).reshape(-1, 4096)
    sparse = (pages != 0) & ((pages != 0).mean(axis=1) < 0.5)[:, None]  # of tables and indexes, rather than pictures
    for offset in rng.choice(np.flatnonzero(sparse), 80):
        damaged = bytearray(whole)
        damaged[offset] ^= 1 << rng.integers(8)
        path.write_bytes(damaged)
        for words in (["list"], ["history", 1], ["forget", 2]):
            status, lines = egomem(*words, "--memory", path), capsys.readouterr().err.splitlines()
            assert len(lines) == status
            errors += lines
    assert len(errors) > 10 and not [line for line in errors if "internal error" in line]
