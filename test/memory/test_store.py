import gc
import os
import resource
import signal
import sqlite3
import time
import traceback
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from memory.diary import Diary, stamp

from egomem_ros.memory.finder import Finder
from egomem_ros.memory.memory import Memory
from egomem_ros.networks.provenance import described_by
from egomem_ros.queries import Code, Query
from egomem_ros.records import Percept, TrackUpdate
from egomem_ros.settings import load_settings
from egomem_ros.store.errors import QueryError, StoreError

HERE = 1, 0, 1


def on_disk(path):
    return b"".join(file.read_bytes() for file in path.parent.iterdir())


def size_on_disk(path):
    return sum(file.stat().st_size for file in path.parent.iterdir())


def assert_whole(path):
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert not db.execute("PRAGMA foreign_key_check").fetchall()
        assert not db.execute("SELECT 1 FROM views WHERE id NOT IN (SELECT view_id FROM crops)").fetchall()
        assert not db.execute("SELECT 1 FROM objects WHERE latest NOT IN (SELECT id FROM appearances)").fetchall()


@contextmanager
def child(work):
    """Runs `work(pipe)` in a forked process, and kills that on leaving."""
    reading, writing = os.pipe()
    gc.freeze()  # a child that collected an earlier test's model would wait for ever for that model's threads
    if not (pid := os.fork()):
        try:
            work(writing)
        except BaseException:
            traceback.print_exc()
        os._exit(1)
    gc.unfreeze()
    os.close(writing)
    with os.fdopen(reading, "rb", buffering=0) as pipe:
        try:
            yield pipe
        finally:
            os.kill(pid, signal.SIGKILL)
            status = os.waitpid(pid, 0)[1]
    assert os.WIFSIGNALED(status), "the child failed by itself"


def test_100_kills_at_random_moments_lose_nothing_that_was_flushed(path):
    rng, settings = np.random.default_rng(0), load_settings(memory=str(path))

    def write_forever(pipe):
        with Diary(path, seed=os.getpid(), budget_mb=5) as diary:
            object_id = diary.memory.recall().next_object_id
            diary.show({object_id: HERE}, 3, pictured=True)
            diary.memory.flush()
            os.write(pipe, object_id.to_bytes(8, "big"))
            while True:
                object_id += 2
                diary.show({object_id - 1: HERE, object_id: HERE}, 7, pictured=True)
                diary.send(events=[("merged", object_id - 1, None, object_id)])
                if diary.rng.random() < 0.2:
                    diary.memory.forget(object_id)

    for _ in range(100):
        with child(write_forever) as pipe:
            flushed = int.from_bytes(pipe.read(8), "big")
            time.sleep(rng.uniform(0, 0.04))
        with Finder(settings) as finder:
            assert len(finder.find(Query(object_id=flushed)).matches[0].track) == 3
        assert_whole(path)


def test_a_kill_loses_fewer_updates_than_a_camera_sends_in_a_second(path):
    def write_forever(pipe):
        diary = Diary(path)
        while True:
            diary.frame += diary.memory._writer.tick * (diary.frame == 0)
            diary.show({1: HERE})
            os.write(pipe, diary.frame.to_bytes(8, "big"))

    for frames in range(17, 33, 2):
        with child(write_forever) as pipe:
            sent = [int.from_bytes(pipe.read(8), "big") for _ in range(frames)][-1]
        with Finder(load_settings(memory=str(path))) as finder:
            assert finder.objects()[0].last_seen_ns >= stamp(sent - 16)


def test_a_kill_while_the_file_is_created_leaves_one_that_opens(tmp_path):
    for n, delay in enumerate(np.linspace(0, 0.02, 15)):
        settings = load_settings(memory=str(tmp_path / f"{n}.db"))
        with child(lambda _, settings=settings: (Memory(settings), time.sleep(60))):
            time.sleep(delay)
        with Memory(settings) as memory:
            assert memory.recall().next_object_id == 1


def test_updates_reach_a_reader_without_a_flush(diary):
    diary.show({1: HERE})
    with Finder(diary.settings) as finder:
        deadline = time.monotonic() + 30
        while not finder.objects():
            assert time.monotonic() < deadline
            time.sleep(0.05)


def test_a_full_disk_is_reported_and_loses_nothing(diary, path):
    diary.show({1: HERE, 2: HERE}, 10, pictured=True)
    diary.memory.flush()
    limits, errors = resource.getrlimit(resource.RLIMIT_FSIZE), []
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        for frame in range(10, 50):
            diary.frame = frame
            try:
                diary.show({3: HERE}, pictured=True, events=[("merged", 1, None, 2)] * (frame == 10))
            except StoreError as error:
                errors.append(str(error))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "cannot use the memory" in errors[0]
    assert_whole(path)
    match = diary.match(3, include_images=True)
    assert diary.match(2).object_id == 1 and len(match.track) == 40 and match.picture == diary.pictures[-1]


def test_an_update_that_cannot_be_written_costs_only_its_own_sightings(diary):
    diary.show({1: HERE}, 3)
    odd = replace(diary.views[0], descriptor=replace(diary.views[0].descriptor, reid=np.ones(3, "f")))
    with pytest.raises(StoreError, match="different descriptor"), diary.memory._turn:
        diary.show({1: HERE}, views={1: odd}, events=[("moved", 1, HERE)])
        diary.show({1: HERE, 2: HERE}, 3)
        diary.memory.flush()
    assert [len(diary.match(each).track) for each in (1, 2)] == [6, 3]
    assert diary.column("SELECT kind FROM events") == ["moved"]


def test_a_second_writer_is_refused_by_any_path(diary, path):
    (link := path.with_name("link.db")).symlink_to(path)
    for name in (path, link):
        with pytest.raises(StoreError, match="being written by another"):
            Memory(load_settings(memory=str(name)))
    diary.show({1: HERE})
    assert diary.find(object_id=1).code is Code.FOUND


def test_the_files_are_private_and_a_closed_memory_is_one_file(path):
    with Diary(path) as diary:
        diary.show({1: HERE}, 20, pictured=True)
        assert {file.stat().st_mode & 0o777 for file in path.parent.iterdir()} == {0o600}
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("opener", [Memory, Finder])
@pytest.mark.parametrize("kind", ["text", "one byte", "other database", "newer", "folder"])
def test_a_file_that_is_not_our_memory_is_refused_and_left_alone(path, opener, kind):
    if kind == "folder":
        path.mkdir()
    elif kind in ("text", "one byte"):
        path.write_text("x" if kind == "one byte" else "shopping list\n" * 50)
    else:
        if kind == "newer":
            Memory(load_settings(memory=str(path))).close()
        with closing(sqlite3.connect(path)) as db:
            db.execute("PRAGMA user_version = 99")
    before = path.is_file() and path.read_bytes()
    with pytest.raises(StoreError, match="newer egomem" if kind == "newer" else "not a memory"):
        opener(load_settings(memory=str(path)))
    assert list(path.parent.iterdir()) == [path] and before == (path.is_file() and path.read_bytes())


def test_a_truncated_memory_is_reported(path):
    with Diary(path) as diary:
        diary.show({1: HERE}, 20, pictured=True)
    os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(StoreError, match="malformed"), Finder(diary.settings) as finder:
        finder.objects()


def test_the_budget_holds_on_disk_with_frames_going_first_and_named_objects_never(path):
    with Diary(path, budget_mb=5) as diary:
        diary.show({1: HERE}, 2)
        diary.memory.name(1, "passport")
        for object_id in range(2, 120):
            diary.show({object_id: HERE}, 6, pictured=True)
            assert size_on_disk(path) <= 5e6
        assert diary.column("SELECT count(*) FROM objects") == [119]
        assert diary.match(2, include_images=True).picture == diary.views[1].crop
        assert diary.match(119, include_images=True).picture == diary.pictures[-1]
        diary.show({120: HERE}, 100)
        for first in range(121, 1500, 20):
            diary.show(dict.fromkeys(range(first, first + 20), HERE), 3)
            assert size_on_disk(path) <= 5e6
        kept = diary.column("SELECT id FROM objects")
        assert {1, 120, 1500} <= set(kept) and 121 not in kept
        assert sorted(kept + [each for notice in diary.notices for each in notice.evicted]) == list(range(1, 1501))
        assert "evicted" in diary.find(object_id=121).message


def test_a_lower_budget_shrinks_the_file(path):
    with Diary(path) as diary:
        for object_id in range(1, 160):
            diary.show({object_id: HERE}, 3, pictured=True)
    assert size_on_disk(path) > 6e6
    with Diary(path, budget_mb=5):
        assert size_on_disk(path) <= 5e6


def test_forget_erases_every_picture_of_the_object_from_the_disk(diary, path):
    diary.show({1: HERE, 2: HERE}, 10, pictured=True)
    diary.wait(50)
    diary.show({1: HERE}, 10, pictured=True)
    diary.memory.name(1, "diary of secrets")
    secrets = [picture[1000:1040] for picture in diary.pictures] + [diary.views[0].crop[-60:], b"diary of secrets"]
    diary.wait(50)
    diary.show({3: HERE}, 10, pictured=True)
    assert sum(secret in on_disk(path) for secret in secrets) >= 6
    diary.memory.forget(1)
    diary.show({1: HERE, 2: HERE}, 2, pictured=True)  # still on its way from the tracker
    secrets.append(diary.pictures[-1][1000:1040])
    assert diary.find(object_id=1).code is Code.NOT_SEEN
    assert not any(secret in on_disk(path) for secret in secrets)
    assert diary.match(2, include_images=True).picture not in diary.pictures
    assert diary.match(3, include_images=True).picture in diary.pictures


def test_what_a_busy_reader_keeps_in_the_log_is_erased_once_it_is_done(diary, path):
    diary.show({1: HERE}, 3, pictured=True)
    diary.memory.flush()
    with closing(sqlite3.connect(path, isolation_level=None)) as reader:
        reader.executescript("BEGIN; SELECT * FROM frames")
        diary.memory.forget(1)
        assert Path(f"{path}-wal").stat().st_size
    deadline = time.monotonic() + 30
    while Path(f"{path}-wal").stat().st_size:
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert diary.pictures[-1][1000:1040] not in on_disk(path)


def test_crops_only_keeps_no_frame_and_erases_earlier_ones(path):
    with Diary(path) as first:
        first.show({1: HERE}, 10, pictured=True)
    with Diary(path, seed=1, crops_only=True) as second:
        second.show({2: HERE}, 10, pictured=True)
        assert second.match(2, include_images=True).picture == second.views[0].crop
        assert not any(picture[1000:1040] in on_disk(path) for picture in first.pictures + second.pictures)


def test_names_are_text_and_are_found_whatever_their_case(diary):
    diary.show({1: HERE, 2: HERE})
    diary.memory.name(1, "Robert'); DROP TABLE objects; --")
    diary.memory.name(2, "  Große   Tasse ")
    assert diary.find(text="robert'); drop table objects; --").matches[0].object_id == 1
    assert diary.find(text="my GROSSE tasse").matches[0].name == "Große Tasse"
    for object_id, name in ((1, "\x1b[2J"), (1, "\udc80"), (1, "x" * 201), (3, "absent"), (2**70, "absent")):
        with pytest.raises(QueryError):
            diary.memory.name(object_id, name)


def test_the_bookmark_is_saved_with_its_update(path):
    with Diary(path) as diary:
        diary.memory.update(TrackUpdate(Percept(stamp(0), "eye", 1, (640, 480), None, "", ()), ()), "so far")
    with Diary(path) as diary:
        assert diary.memory.bookmark == "so far"


def test_descriptors_of_another_model_of_the_same_size_are_refused(path):
    with Diary(path) as diary:
        diary.show({1: HERE}, described_by=described_by(diary.settings.perception))
        with pytest.raises(StoreError, match="perception uses facebook/dinov2-small on 224-pixel crops"):
            diary.show({2: HERE}, described_by=described_by(load_settings(crop_size=224).perception))
        assert diary.column("SELECT stay_id FROM views") == [1]
