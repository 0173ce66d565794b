"""Gives observations lasting identities, and says what has appeared, moved or gone."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

from safetensors.numpy import load_file

from egomem_ros.records import EventKind, Notice, Percept, Recollection, Revision, Session, TrackUpdate
from egomem_ros.tracking.alignment import Aligner
from egomem_ros.tracking.assigner import Assigner
from egomem_ros.tracking.corrections import correct
from egomem_ros.tracking.features import FEATURES
from egomem_ros.tracking.linker import Linker
from egomem_ros.tracking.objects import SURE, is_ignored
from egomem_ros.tracking.presence import Presence
from egomem_ros.tracking.published.assigner import published_assigner
from egomem_ros.tracking.recall import empty_world, recall
from egomem_ros.tracking.registration import Registration
from egomem_ros.tracking.reporter import Reporter
from egomem_ros.tracking.settings import TrackerSettings
from egomem_ros.tracking.stays import Stay
from egomem_ros.tracking.weights import PRESENCE_FILE, SHIPPED, load_weights, weights_file

MAX_STAYS = 8  # of one object; beyond that, the oldest link becomes final
NEW_SECONDS = 10.0
REMEMBERED_FOLDS = 1000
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
        self.world = world = empty_world(recollection, settings.map_id, self._assigner)
        self._aligner = Aligner(world.maps, world.objects, world.clock)
        self._reporter = Reporter(world, self._assigner.hold_back)
        self._registration = Registration(world.stays, world.maps)
        self._reporter.recall(recall(world, self._assigner, recollection.stays, recollection.first_stays))
        self._maps_changed_ns = math.inf  # the stamp of the last change to the maps
        self._folded: dict[int, int] = {}  # into which stay; a notice may name one that has just been folded

    def update(self, percept: Percept) -> TrackUpdate:
        world = self.world
        world.clock.advance(percept)
        revisions = world.maps.update(percept)
        sessions = self._follow_maps(revisions)
        trusted = world.maps.trusted(percept)
        shown = world.tracklets.update(trusted)
        world.objects.admit(world.stays.changed)
        self._registration.update([tracklet.stay for tracklet in shown], world.tracklets.followed())
        examined = self._presence.update(world, trusted, shown, self._registration.offset)
        self._reporter.relink(self._assigner.assign(world, shown, examined))
        joined = self._aligner.update(world.stays.changed)
        sessions += self._follow_maps(joined)
        if revisions or joined or sessions:
            self._maps_changed_ns = percept.stamp_ns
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
        if notice.woken and notice.woken_ns >= self._maps_changed_ns:  # or else its positions are out of date
            self._wake(notice.woken)
        self._reporter.recall(correct(world, self._assigner, notice, self._find))
        for stay_id, name in notice.names.items():
            if stay := self._find(stay_id):
                world.objects.name(stay, name)
                self._assigner.reconsider(world, world.objects.of(stay).stays[1:])

    def ignored(self, object_id: int) -> bool:
        """Tells whether a user has called an object junk. It is still tracked, so that it gets no other id."""
        owner = self.world.objects.with_id(object_id)
        return owner is not None and is_ignored(owner.stays)

    def _wake(self, woken: Recollection) -> None:
        """Takes in remembered objects. Something that has just been called new may be one of them."""
        world = self.world
        unknown = [each for each in woken.stays if not self._find(each.state.stay_id)]
        ids = {number: stay_id for number, stay_id in woken.first_stays.items() if not world.objects.with_id(number)}
        owners = recall(world, self._assigner, unknown, ids)
        self._reporter.recall(owners)
        world.stays.changed |= dict.fromkeys(owner.latest for owner in owners)  # the report is the receipt
        self._assigner.reconsider(world, [stay for stay in world.stays if stay.start > world.clock.now - NEW_SECONDS])

    def _find(self, stay_id: int) -> Stay | None:
        while stay_id in self._folded:
            stay_id = self._folded[stay_id]
        return self.world.stays.with_id(stay_id)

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
        self._folded[stay.stay_id] = into.stay_id
        self._folded.pop(into.stay_id, None)
        if len(self._folded) > REMEMBERED_FOLDS:
            del self._folded[next(iter(self._folded))]
        world.stays.changed |= dict.fromkeys(world.objects.branch(stay))
        world.tracklets.redirect(stay, into)
        world.objects.remove(stay)
        world.stays.fold(stay, into)
        for each in (stays := world.objects.of(into).stays):
            each.watched_from = into if each.watched_from is stay else each.watched_from
        # If the thing has stood still, what was taken for it elsewhere in the meantime was a look-alike.
        self._assigner.reconsider(world, [each for each in stays if into.start < each.start < stay.start])

    def _remove(self, stays: Sequence[Stay], *, for_good: bool) -> None:
        for stay in stays[::-1]:
            self.world.tracklets.drop(stay, for_good=for_good)
            self.world.objects.remove(stay)
            self.world.stays.remove(stay)
