"""What happens to the objects during a walk."""

from bisect import bisect_right
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from egomem_ros.geometry import Array, Intrinsics, invert, transform
from egomem_ros.lab.sim import figures, handling, things
from egomem_ros.lab.sim.chance import pick, weighted
from egomem_ros.lab.sim.heaps import Heap
from egomem_ros.lab.sim.models import PERSON, Model, Placed, pose_of, sphere_margins
from egomem_ros.lab.sim.palette import Palette
from egomem_ros.lab.sim.routes import Route, Visit, ease
from egomem_ros.lab.sim.script import SMALLEST, Script

REACH, LIFT = 0.6, 1.0  # seconds for the hand to get to a thing, and to bring it in
ARM_RANGE = 1.6
LEAST_MOVE = 0.35  # metres
HELD, SHOULDER = np.array([0.08, 0.08, 0.52]), np.array([0.28, 0.4, 0.05])  # in the optical frame


@dataclass(frozen=True)
class Rearrangement:
    kind: str  # moved, swapped, removed, added or carried
    time: float  # seconds from the start; a carry's is when the camera sets off
    ids: tuple[int, ...]


@dataclass(frozen=True)
class Placement:
    since: float
    station: int
    placed: Placed | None  # None while it is not in the room


@dataclass(eq=False)
class Item:
    id: int
    model: Model
    stays: list[Placement] = field(default_factory=lambda: [Placement(-np.inf, -1, None)])

    def at(self, t: float) -> Placed | None:
        return self.stays[bisect_right(self.stays, t, key=lambda stay: stay.since) - 1].placed


def _cast(p: Palette, script: Script, others: int) -> list[Model]:
    """Returns the models of the objects there at the start, then those of `others`, which have no twins."""
    scans = [p.assets.scans[n] for n in p.rng.permutation(len(p.assets.scans))]

    def original() -> Model:
        while True:
            model = things.scanned(scans.pop()) if scans and p.rng.random() < script.scan_share else things.generated(p)
            if SMALLEST < model.size.max() < script.largest:
                return model

    twins, alikes = (int(script.objects * share + 0.5) for share in (script.twin_share, script.look_alike_share))
    firsts = [original() for _ in range(max(script.objects - twins - alikes, 1))]
    copies = [pick(p.rng, firsts) for _ in range(twins)]
    copies += [things.look_alike(pick(p.rng, firsts), p) for _ in range(alikes)]
    return (firsts + copies)[: script.objects] + [
        things.look_alike(pick(p.rng, firsts), p) if p.rng.random() < script.look_alike_share else original()
        for _ in range(others)
    ]


class Story:
    """Is written in order of time, so an item's last stay is where it is while the story is being written."""

    def __init__(self, p: Palette, script: Script, intrinsics: Intrinsics) -> None:
        self.rng, self.script, self.intrinsics = p.rng, script, intrinsics
        self.route = Route(p, script)
        self._limb = figures.Arm(p) if script.eye_height > 1 else figures.robot_arm(p)
        self.arm = handling.posed(self._limb, 0)  # has the meshes and paints of every pose
        spares = round(script.changes_per_minute * script.seconds / 60 * 0.08)
        models = _cast(p, script, spares + script.strangers)
        self.items = [Item(number + 1, model) for number, model in enumerate(models)]
        self._movable = self.items[: script.objects + spares]  # all but the strangers
        self.changes: list[Rearrangement] = []
        roomy = [support.area > 1.3 * script.area / script.stations for support in self.route.supports]
        self.fixtures = [
            Heap(support, p.rng).furnish(p) if spare else [] for support, spare in zip(self.route.supports, roomy)
        ]
        self._set_out(self.items[: script.objects])
        for visit, following in pairwise(self.route.visits):
            self._change_unseen(visit)
            if self.rng.random() < script.carry_share and following.arrival + LIFT < script.seconds:
                self._carry(visit, following)

    def is_hidden(self, placed: Placed, t: float) -> bool:
        sphere = np.array([[*placed.model.centre, np.linalg.norm(placed.model.size) / 2]])
        cameras = (invert(self.route.camera(t + offset)) for offset in (-0.1, 0, 0.1))
        return all(sphere_margins(sphere, camera @ placed.pose, self.intrinsics)[0] < -0.05 for camera in cameras)

    def _drop(self, item: Item, heap: Heap) -> Placed | None:
        crowding = pick(self.rng, [0.5, 0.5, 0.5, 1.0]) if self.rng.random() < self.script.touching else 0.0
        return heap.drop(item.model, item.id, crowding) or heap.drop(item.model, item.id, 0.0)

    def record(self, kind: str, t: float, stays: dict[Item, Placement]) -> None:
        for item, stay in stays.items():
            item.stays.append(stay)
        self.changes.append(Rearrangement(kind, t, tuple(item.id for item in stays)))

    def _residents(self, station: int) -> list[tuple[Item, Placed]]:
        lasts = ((item, item.stays[-1]) for item in self.items)
        return [(item, stay.placed) for item, stay in lasts if stay.placed and stay.station == station]

    def _heap(self, station: int, *without: Item) -> Heap:
        heap = Heap(self.route.supports[station], self.rng)
        others = [placed for item, placed in self._residents(station) if item not in without]
        for placed in self.fixtures[station] + [others[n] for n in self.rng.permutation(len(others))]:
            heap.occupy(placed)
        return heap

    def _set_out(self, items: list[Item]) -> None:
        odds = {station: support.area**0.5 for station, support in enumerate(self.route.supports)}
        heaps = [self._heap(station) for station in odds]
        for item in sorted(items, key=lambda item: -item.model.size[:2].prod()):
            for _ in range(8):
                station = weighted(self.rng, odds)
                if placed := self._drop(item, heaps[station]):
                    item.stays.append(Placement(-1.0, station, placed))
                    break

    def _loose(self, station: int) -> list[tuple[Item, Placed]]:
        """Returns, in any order, the things there on which no other rests."""
        residents, top = self._residents(station), self.route.supports[station].pose[2, 3]
        bounds = [placed.bounds for _, placed in residents]

        def is_under(a: Array, b: Array) -> bool:
            return bool(b[0, 2] > max(a[0, 2], top + 0.002) and (a[0] < b[1]).all() and (b[0, :2] < a[1, :2]).all())

        order = self.rng.permutation(len(residents))
        return [residents[n] for n in order if not any(is_under(bounds[n], other) for other in bounds)]

    def _change_unseen(self, visit: Visit) -> None:
        script = self.script
        count = self.rng.poisson(script.changes_per_minute / 60 * (visit.departure - visit.arrival + script.travel))
        times = self.rng.uniform(visit.arrival + LIFT, max(visit.departure, visit.arrival + 2 * LIFT) - LIFT, count)
        # Nothing changes until every station has been seen once, nor too late to be seen.
        earliest, latest = self.route.visits[: script.stations][-1].arrival, script.seconds - 8
        for t in sorted(times.tolist()):
            if earliest < t < latest:
                self._try_change(weighted(self.rng, {"moved": 5, "swapped": 1.7, "removed": 1.6, "added": 1.7}), t)

    def _try_change(self, kind: str, t: float) -> None:
        """Records the first of a few proposals whose old and new places are all out of view."""
        for _ in range(8):
            stays = self._propose(kind, t)
            places = [stay.placed for item, new in stays.items() for stay in (item.stays[-1], new)]
            if stays and all(self.is_hidden(placed, t) for placed in places if placed):
                self.record(kind, t, stays)
                return

    def _propose(self, kind: str, t: float) -> dict[Item, Placement]:
        here, there = self.rng.integers(self.script.stations, size=2).tolist()
        outside = [item for item in self._movable if not item.stays[-1].placed]
        choices = outside if kind == "added" else [item for item, _ in self._loose(here)]
        choices = [item for item in choices if item.stays[-1].since < t - 10]
        if not choices:
            return {}
        item = pick(self.rng, choices)
        if kind == "removed":
            return {item: Placement(t, -1, None)}
        if kind == "swapped":
            return self._swap(item, here, there, t)
        old, new = item.stays[-1].placed, self._drop(item, self._heap(there, item))
        far_enough = new and not (old and np.linalg.norm(new.centre - old.centre) < LEAST_MOVE)
        return {item: Placement(t, there, new)} if far_enough else {}

    def _swap(self, item: Item, here: int, there: int, t: float) -> dict[Item, Placement]:
        """Exchanges the item with the one nearest in size, which is often its look-alike."""
        own = item.stays[-1].placed
        others = [
            pair for pair in self._loose(there) if pair[0].model is not item.model and pair[0].stays[-1].since < t
        ]
        if not own or not others:
            return {}
        other, its = min(others, key=lambda pair: float(np.abs(pair[0].model.size - item.model.size).sum()))
        first = self._heap(there, item, other).drop(item.model, item.id, 0.0, near=its.centre)
        second = self._heap(here, item, other).drop(other.model, other.id, 0.0, near=own.centre)
        if not first or not second or np.linalg.norm(own.centre - its.centre) < LEAST_MOVE:
            return {}
        return {item: Placement(t, there, first), other: Placement(t, here, second)}

    def _carry(self, visit: Visit, following: Visit) -> None:
        for item, old in self._loose(visit.station):
            settled = item.stays[-1].since < visit.arrival - self.script.travel
            if settled and item.model.size.max() < 0.24 and np.linalg.norm(old.centre - visit.eye) < ARM_RANGE:
                new = self._drop(item, self._heap(following.station, item))
                if new and np.linalg.norm(new.centre - following.eye) < ARM_RANGE:
                    self.record(
                        "carried", visit.departure, {item: Placement(following.arrival, following.station, new)}
                    )
                    return

    def layout(self, t: float, camera: Array) -> tuple[list[Placed], int]:
        """Returns the objects in the room and perhaps an arm, and the id of what is in the hand, or 0."""
        layout, held = {item.id: placed for item in self.items if (placed := item.at(t))}, 0
        for change in self.changes:
            # Seconds since the hand set out, or until it is back.
            busy = min(t - change.time, change.time + self.script.travel - t) + LIFT + REACH
            if change.kind == "carried" and busy > 0:
                item = self.items[change.ids[0] - 1]
                shoulder, lifted = transform(camera, SHOULDER), ease((busy - REACH) / LIFT)
                sway, twist = (lifted * part for part in handling.fidget(change.time, t))
                if busy > REACH:
                    moved = self._lifted(item, change.time, t, lifted, camera, HELD + sway)
                    held, layout[item.id] = item.id, handling.twisted(moved, shoulder, twist)
                layout[PERSON] = handling.grasp(self._limb, layout[item.id], shoulder, twist, busy / REACH)
        return list(layout.values()), held

    def _lifted(self, item: Item, departure: float, t: float, share: float, camera: Array, goal: Array) -> Placed:
        """Returns the item `share` of the way from its nearer place of rest to `goal`, in the optical frame."""
        old, new = item.at(departure), item.at(departure + self.script.travel + 1e-6)
        assert old and new
        progress = ease((t - departure) / self.script.travel)
        rest = (old if progress < 0.5 else new).centre
        pose = pose_of(rest + (transform(camera, goal) - rest) * share)
        pose[:3, :3] = Slerp([0, 1], Rotation.from_matrix([old.pose[:3, :3], new.pose[:3, :3]]))(progress).as_matrix()
        return replace(old, pose=pose @ pose_of(-item.model.centre))
