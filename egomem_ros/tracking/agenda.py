"""Says which links are decided in each frame: those of new views at once, and a few that other evidence bears on."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import islice

from egomem_ros.geometry import normalised
from egomem_ros.tracking.arrays import highest
from egomem_ros.tracking.assigner import World
from egomem_ros.tracking.objects import SURE, Decision, Object
from egomem_ros.tracking.shortlists import AssociationQuery
from egomem_ros.tracking.stays import Stay
from egomem_ros.tracking.tracklets import Tracklet

OLD_LINKS_A_FRAME = 8  # the others wait, so that revision never holds up a frame
SUCCESSORS = 2  # how many look-alikes have their links decided anew when a place is seen empty


class Agenda:
    def __init__(self) -> None:
        self._waiting: dict[Stay, None] = {}  # the longest waiting first

    def add(self, stays: Iterable[Stay]) -> None:
        self._waiting |= dict.fromkeys(stays)

    def take_due(self, world: World, shown: Sequence[Tracklet], examined: Sequence[Stay]) -> list[Stay]:
        """Returns the stays whose links are decided now. Each object has one at most, and its others wait."""
        for stay in examined:
            if stay.presence > 0:
                self.add(_since(world, stay))
            else:
                alike = world.stays.at(highest(world.stays.embeddings @ stay.embedding, 6 * SUCCESSORS))
                self.add(islice((each for each in alike if each.start > stay.end), SUCCESSORS))
        in_view = {tracklet.stay for tracklet in shown}
        urgent = [tracklet.stay for tracklet in shown if self._is_urgent(world, tracklet, in_view)]
        self._waiting = dict.fromkeys(filter(partial(_is_here, world), self._waiting))
        due: dict[Object, Stay] = {}
        for stay in [*urgent, *islice(self._waiting, OLD_LINKS_A_FRAME)]:
            if due.setdefault(world.objects.of(stay), stay) is stay:
                self._waiting.pop(stay, None)
            else:
                self.add([stay])
        return [stay for each in due.values() if not (stay := _open_link(world, each)).fixed]

    def follow_up(self, world: World, query: AssociationQuery, decision: Decision) -> None:
        """Notes the other links that a stay's new view bears on."""
        objects, stay = world.objects, query.stay
        if decision.parent:
            self.add(each for each in _since(world, decision.parent) if each is not stay)
            weakest = _weakest(world, objects.of(decision.parent).stays)
            self.add([weakest] if weakest is not stay and objects.link(weakest).probability < SURE else [])
        if decision.parent and decision.runner_up:  # a view that resembles two objects may show them to be one
            firsts = (objects.of(each).stays[0] for each in (decision.parent, decision.runner_up))
            self.add([max(firsts, key=lambda first: first.stay_id)])
        if query.likest and decision.parent not in objects.stays_with(query.likest):
            # Something else in view holds the object that it most resembles, perhaps because of a wrong link.
            holder = objects.of(query.likest).latest
            if holder.seen_with(stay) and (path := objects.path(query.likest, holder)):
                self.add([_least_alike(world, [each for each in path if each is not holder] or path), stay])

    def _is_urgent(self, world: World, tracklet: Tracklet, in_view: set[Stay]) -> bool:
        objects, stay, observation = world.objects, tracklet.stay, tracklet.observation
        others = [each for each in objects.of(stay).stays if each in in_view and each.stay_id < stay.stay_id]
        if others and not objects.may_be_one([stay], others):  # a link has put one object in two places
            self.add(objects.of(stay).stays[1:])
            return True
        return bool(observation.view) or (observation.discovered and objects.link(stay).probability < SURE)


def _open_link(world: World, stay: Stay) -> Stay:
    """A fixed link holds whatever the thing looks like, so a view beyond it bears on the link before."""
    while stay.fixed and (parent := world.objects.link(stay).parent):
        stay = parent
    return stay


def _is_here(world: World, stay: Stay) -> bool:
    """What is seen in one place decides nothing in another."""
    return stay in world.stays and (not stay.place.weight or world.maps.is_current(stay.session_id))


def _since(world: World, stay: Stay) -> list[Stay]:
    """Returns the stays that have had its object elsewhere since. If it is still there, they showed a look-alike."""
    later = (each for each in world.objects.of(stay).stays if each.start > stay.start)
    return [each for each in later if each.place.apart(stay.place)]


def _weakest(world: World, stays: Sequence[Stay]) -> Stay:
    return min(stays, key=lambda stay: world.objects.link(stay).probability)


def _least_alike(world: World, stays: Sequence[Stay]) -> Stay:
    """Returns the stay that least resembles its parent. Probabilities cannot tell: a wrong link may have been sure."""

    def similarity(stay: Stay) -> float:
        parent = world.objects.link(stay).parent or stay
        return float(normalised(stay.embedding) @ normalised(parent.embedding))

    return min(stays, key=similarity)
