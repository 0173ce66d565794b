"""Random corrections beside a real tracker, which hears of each some frames late and is restarted now and then."""

from collections import deque
from contextlib import suppress

import numpy as np
import pytest
from tracking.stage import SPOTS, RememberedStage, blocks

from egomem_ros.memory.finder import Finder
from egomem_ros.store.errors import QueryError

LATE = 3  # frames


class LateStage(RememberedStage):
    def __init__(self, things, folder):
        super().__init__(things, folder)
        self.notices = deque([[] for _ in range(LATE)])
        self.memory._notify = self.memory._writer._notify = lambda notice: self.notices[-1].append(notice)

    def feed(self, percept, shown):
        self.notices.append([])
        for notice in self.notices.popleft():
            self.tracker.heed(notice)
        return super().feed(percept, shown)

    def owner(self, object_id):
        return self.find(object_id=object_id).object_id


@pytest.mark.parametrize("seed", range(6))
def test_the_tracker_and_the_file_end_up_agreeing_and_the_users_word_stands(seed, tmp_path):
    rng, things = np.random.default_rng(seed), blocks(4) + blocks(2, 3.0, 4)
    with LateStage(things, tmp_path) as stage:
        memory = stage.memory
        stage.visit(0.0, 1.2), stage.visit(3.0, 1.2)
        for _ in range(10):
            table, (x, y) = rng.choice([0.0, 3.0]), SPOTS[rng.integers(6)]
            if all(np.hypot(each.x - table - x, each.y - y) > 0.1 for each in things):
                moved = things[rng.integers(6)]
                moved.x, moved.y = table + x, y
            stage.visit(rng.choice([0.0, 3.0]), rng.choice([0.4, 1.4]))
            ids = [each.object_id for each in stage.ask(Finder.objects)]
            if len(ids) < 2:
                break
            (one, other), kind, holds = rng.choice(ids, 2, replace=False).tolist(), rng.integers(5), None
            with suppress(QueryError):  # there is no link to part
                if kind == 0:
                    memory.merge(one, other)
                    holds = True
                elif kind == 1:
                    other, holds = memory.part(one), False
                    holds = None if other == one else holds
                elif kind == 2:
                    memory.picked_up(one)
                elif kind == 3:
                    memory.put_down(one, (table + x, y, 0.05))
                else:
                    memory.ignore(one)
            if rng.random() < 0.2:
                stage.restart()
            stage.visit(table, 1.4)
            assert holds is None or (stage.owner(one) == stage.owner(other)) == holds
            if kind == 4:
                assert stage.tracker.ignored(one) and stage.find(object_id=one).ignored
                memory.ignore(one, undo=True)

        stage.visit(6.0, 2.0)
        world = stage.tracker.world
        tracked = {stay.stay_id: owner for stay in world.stays if (owner := world.objects.of(stay).object_id)}
        assert {each.state.stay_id: each.state.object_id for each in memory.recall().stays} == tracked
