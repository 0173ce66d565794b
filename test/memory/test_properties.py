"""A real tracker and memory, under any order of visits, moves, corrections, names, forgets, kills and restarts."""

import os
import random
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from memory.test_store import assert_whole
from tracking.stage import SPOTS, Block, Stage, turn

from egomem_ros.lab.retrieval.filling import made_up_view
from egomem_ros.memory.finder import Finder
from egomem_ros.memory.memory import Memory
from egomem_ros.queries import Query
from egomem_ros.records import Correction
from egomem_ros.settings import load_settings
from egomem_ros.tracking.tracker import Tracker

TABLES = 0.0, 3.0
PLACES = [(table + x, y) for table in TABLES for x, y in SPOTS]
VIEW = made_up_view(np.random.default_rng(0))


class Home:
    """Twins, and things that look different from behind, make the tracker revise its links."""

    def __init__(self, folder, seed):
        self.folder, self.random, self.lives = folder, random.Random(seed), 0
        self.stage = Stage([Block(n // 2, *place) for n, place in enumerate(self.random.sample(PLACES, 7))])
        self.settings = load_settings(memory=str(folder / "0.db"))
        self.given, self.forgotten, self.names, self.notices = set(), set(), set(), []
        self.shown, self.table, self.frame = {}, 0.0, 0
        self.start()

    def start(self):
        self.memory = Memory(self.settings, on_notice=self.notices.append)
        self.tracker, self.notices[:] = Tracker(self.settings.tracker, self.memory.recall()), []
        self.stage.stream_id += 1
        self.shown = {}

    def look(self, **fields):
        """Goes on watching the same table."""
        self.shown = self.shown or self.stage.shown(self.table)
        for _ in range(self.random.randint(1, 10)):
            percept = self.stage.percept(self.table, self.shown, self.frame)
            seen = (
                replace(each, view=each.view and replace(each.view, crop=VIEW.crop, mask=VIEW.mask))
                for each in percept.observations
            )
            update = self.tracker.update(replace(percept, observations=tuple(seen), picture=VIEW.crop, **fields))
            self.memory.update(update)
            self.given |= {each.object_id for each in (*update.sightings, *update.events)}
            self.forgotten |= {each.merged_id for each in update.events if each.object_id in self.forgotten} - {0}
            self.frame, fields = self.frame + 1, {}
            if self.random.random() < 0.5:  # a notice can take some frames to arrive
                self.heed()

    def heed(self):
        while self.notices:
            self.tracker.heed(self.notices.pop(0))

    def visit(self):
        self.table, self.shown, self.frame = self.random.choice(TABLES), {}, 0
        self.stage.stamp_ns += 5 * 10**9
        self.look()

    def move(self):
        block = self.random.choice(self.stage.things)
        taken = {(each.x, each.y) for each in self.stage.things}
        block.x, block.y = self.random.choice([place for place in PLACES if place not in taken])
        block.turned = self.random.choice([0, 0, 1, 3])
        self.visit()

    def correct(self):
        shift = turn(self.random.uniform(-5, 5), self.random.uniform(-0.3, 0.3))
        self.stage.world = shift @ self.stage.world
        self.look(correction=Correction.rigid(shift))

    def name(self):
        if match := self.any_object():
            self.names = self.names - self.names_of(match.object_id) | {
                text := f"thing {self.stage.stamp_ns}{match.object_id}"
            }
            self.memory.name(match.object_id, text)

    def forget(self):
        if match := self.any_object():
            self.names -= self.names_of(match.object_id)
            self.forgotten |= {each for each in self.given if self.resolved(each) == match.object_id}
            self.memory.forget(match.object_id)

    def restart(self):
        self.memory.close()
        self.start()

    def kill(self):
        """Goes on with the files as they are on disk at this moment, as after `kill -9`."""
        old, self.lives = self.settings.memory.path, self.lives + 1
        self.settings = load_settings(memory=str(self.folder / f"{self.lives}.db"))
        with self.memory._turn:
            for ending in ("", "-wal"):
                shutil.copy(f"{old}{ending}", f"{self.settings.memory.path}{ending}")
        self.memory.close()
        self.start()
        self.given = {each for each in self.given if each < self.memory.recall().next_object_id}

    def any_object(self):
        self.memory.flush()
        with Finder(self.settings) as finder:
            return self.random.choice(finder.objects() or [None])

    def rows(self, query, *values):
        with closing(sqlite3.connect(self.settings.memory.path)) as db:
            return db.execute(query, values).fetchall()

    def names_of(self, object_id):
        return {name for (name,) in self.rows("SELECT name FROM stays WHERE object_id = ?", object_id)}

    def resolved(self, given_id):
        with Finder(self.settings) as finder:
            return next((match.object_id for match in finder.find(Query(object_id=given_id)).matches), None)

    def check(self):
        for _ in range(2):
            self.memory.flush()
            self.heed()
            self.look()
        self.memory.flush()
        assert_whole(self.settings.memory.path)
        world = self.tracker.world
        with Finder(self.settings) as finder:
            for given_id in self.given:
                owner, found = world.objects.with_id(given_id), finder.find(Query(object_id=given_id)).matches
                assert [each.object_id for each in found] == ([owner.object_id] if owner else []), given_id
                assert bool(found) != (given_id in self.forgotten), given_id
            for name in self.names:
                assert self.rows("SELECT 1 FROM stays WHERE name = ?", name), name
            listed = {match.object_id for match in finder.objects()}
        tracked = {stay.stay_id: stay for stay in world.stays if world.objects.of(stay).object_id}
        stored = {each.state.stay_id: each.state for each in self.memory.recall().stays}
        assert listed == {world.objects.of(stay).object_id for stay in tracked.values()}
        assert stored.keys() == tracked.keys()
        for stay_id, stay in tracked.items():
            state, parent = stored[stay_id], world.objects.link(stay).parent
            assert (state.object_id, state.link.stay_id) == (
                world.objects.of(stay).object_id,
                parent.stay_id if parent else 0,
            )
            assert (state.presence > 0) == (stay.presence > 0)
            assert np.linalg.norm(state.position - stay.place.position) < 0.05


STEPS = {"look": 2, "visit": 5, "move": 5, "correct": 1, "name": 2, "forget": 1, "restart": 1, "kill": 1, "check": 1}


@pytest.mark.parametrize("seed", range(int(os.environ.get("EGOMEM_TEST_SEEDS", "4"))))
def test_every_id_resolves_no_name_is_lost_and_the_tracker_and_the_memory_agree(tmp_path, monkeypatch, seed):
    monkeypatch.setattr("egomem_ros.memory.memory.FLUSH_SECONDS", 3600)  # so that the seed decides what a kill loses
    home = Home(tmp_path, seed)
    try:
        for step in (*home.random.choices(list(STEPS), list(STEPS.values()), k=40), "check"):
            getattr(home, step)()
    finally:
        home.memory.close()
