"""Gives observations lasting identities, and says what has appeared, moved or gone."""

from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path

from safetensors.numpy import load_file

from egomem_ros.records import EventKind, Notice, Percept, Recollection, Revision, Session, TrackUpdate
from egomem_ros.tracking.alignment import Aligner
from egomem_ros.tracking.assigner import Assigner
from egomem_ros.tracking.features import FEATURES
from egomem_ros.tracking.linker import Linker
from egomem_ros.tracking.objects import SURE
from egomem_ros.tracking.presence import Presence
from egomem_ros.tracking.published.assigner import published_assigner
from egomem_ros.tracking.recall import recalled_world
from egomem_ros.tracking.reporter import Reporter
from egomem_ros.tracking.settings import TrackerSettings
from egomem_ros.tracking.stays import Stay
from egomem_ros.tracking.weights import PRESENCE_FILE, SHIPPED, load_weights, weights_file

MAX_STAYS = 8  # of one object; beyond that, the oldest link becomes final
BREAK_SECONDS = 0.5  # a shorter gap between two tracklets is a break in following, and no new visit


def make_assigner(settings: TrackerSettings) -> Assigner:
    path = Path(settings.assigner_weights or weights_file(SHIPPED, settings.assigner)).expanduser()
    if settings.assigner == "egomem":
        return Linker(load_weights(path, len(FEATURES)), settings)
    return published_assigner(settings, path)


class Tracker:
    def __init__(
        self,
        settings: TrackerSettings,
        recollection: Recollection = Recollection(),  # noqa: B008
        assigner: Callable[[TrackerSettings], Assigner] = make_assigner,
        presence: Presence | None = None,
    ) -> None:
        self._assigner, self._presence = assigner(settings), presence or Presence(load_file(SHIPPED / PRESENCE_FILE))
        self.world = world = recalled_world(recollection, settings.map_id, self._assigner)
        self._aligner, self._reporter = (
            Aligner(world.maps, world.objects, world.clock),
            Reporter(world, self._assigner.hold_back),
        )
        self._reporter.recall(list(dict.fromkeys(map(world.objects.of, world.stays))))
        self._folded: deque[tuple[int, int]] = deque(maxlen=1000)  # a notice may name a stay that has just been folded

    def update(self, percept: Percept) -> TrackUpdate:
        world = self.world
        world.clock.advance(percept)
        revisions = world.maps.update(percept)
        sessions = self._follow_maps(revisions)
        trusted = world.maps.trusted(percept)
        shown = world.tracklets.update(trusted)
        world.objects.admit(world.stays.changed)
        emptied = self._presence.update(world, trusted, shown)
        self._reporter.relink(self._assigner.assign(world, shown, emptied))
        joined = self._aligner.update(world.stays.changed)
        sessions += self._follow_maps(joined)
        self._compact()
        sightings, events, stays = self._reporter.report(shown, percept.stamp_ns)
        return TrackUpdate(percept, sightings, events, stays, (*revisions, *joined), sessions)

    def heed(self, notice: Notice) -> None:
        """Follows what was done to the memory. A forgotten object goes unreported until it has left the picture."""
        world = self.world
        for object_ids, kind in ((notice.forgotten, None), (notice.evicted, EventKind.EVICTED)):
            for owner in dict.fromkeys(filter(None, map(world.objects.with_id, object_ids))):
                self._reporter.erase(owner, kind)
                self._remove(owner.stays, for_good=kind is None)
        stays = {stay.stay_id: stay for stay in world.stays} if notice.names else {}
        for stay_id, name in notice.names.items():
            for folded, into in self._folded:
                stay_id = into if stay_id == folded else stay_id
            if stay := stays.get(stay_id):
                world.objects.name(stay, name)
                self._assigner.reconsider(world, world.objects.of(stay).stays[1:])

    def _follow_maps(self, revisions: list[Revision]) -> tuple[Session, ...]:
        """Applies what has happened to the maps to the stays, and returns the sessions that have changed."""
        world = self.world
        for revision in revisions:
            world.stays.revise(revision)
            # Drift that has been undone, or a map that has been recognised, may show two objects to be one.
            self._assigner.reconsider(world, [stay for stay in world.stays if world.maps.is_current(stay.session_id)])
        if sessions := world.maps.take_changes():
            self._reporter.tell_changes(world.stays)
        return sessions

    def _compact(self) -> None:
        """Removes the stays that have ended without showing anything, and folds those that repeat an earlier one."""
        world, followed = self.world, self.world.tracklets.followed()
        for owner in dict.fromkeys(map(world.objects.of, world.stays.changed)):
            if not owner.object_id and followed.isdisjoint(owner.stays):
                for stay in owner.stays:
                    self._reporter.retract(stay)
                self._remove(owner.stays, for_good=False)
            for stay in owner.stays[1:]:
                if self._repeats_its_parent(stay, followed):
                    self._fold(stay)
            while len(owner.stays) > MAX_STAYS:
                self._fold(owner.stays[1])

    def _repeats_its_parent(self, stay: Stay, followed: set[Stay]) -> bool:
        world, link = self.world, self.world.objects.link(stay)
        assert link.parent
        if link.probability < SURE or not world.maps.are_one(stay.session_id, link.parent.session_id):
            return False
        settled = stay not in followed or (stay.views > 0 and 0 < stay.start - link.parent.end < BREAK_SECONDS)
        return settled and stay.is_unmoved_from(link.parent)

    def _fold(self, stay: Stay) -> None:
        world, into = self.world, self.world.objects.link(stay).parent
        assert into
        self._reporter.fold(stay, into)
        self._folded.append((stay.stay_id, into.stay_id))
        world.stays.changed |= dict.fromkeys(world.objects.branch(stay))
        world.tracklets.redirect(stay, into)
        world.objects.remove(stay)
        world.stays.fold(stay, into)
        # If the thing has stood still, what was taken for it elsewhere in the meantime was a look-alike.
        meanwhile = [each for each in world.objects.of(into).stays if into.start < each.start < stay.start]
        self._assigner.reconsider(world, meanwhile)

    def _remove(self, stays: Sequence[Stay], *, for_good: bool) -> None:
        for stay in stays[::-1]:
            self.world.tracklets.drop(stay, for_good=for_good)
            self.world.objects.remove(stay)
            self.world.stays.remove(stay)
