"""Builds what the tracker knows from what the memory holds."""

from collections.abc import Mapping, Sequence

import numpy as np

from egomem_ros.records import SECOND_NS, Recollection, RememberedStay
from egomem_ros.tracking.assigner import Assigner, World
from egomem_ros.tracking.clock import Clock
from egomem_ros.tracking.maps import Maps
from egomem_ros.tracking.objects import Decision, Object, Objects
from egomem_ros.tracking.places import MAX_WEIGHT, NOWHERE, Place
from egomem_ros.tracking.stays import Stay, Stays
from egomem_ros.tracking.tracklets import Tracklets


def empty_world(recollection: Recollection, map_id: str, assigner: Assigner) -> World:
    """Returns a world with the memory's maps, and a clock that goes on from its last sighting."""
    clock = Clock(max((_spans(each)[-1][1] + 1e-3 for each in recollection.stays), default=0.0))
    maps, stays = Maps(map_id, recollection.sessions, clock), Stays(recollection.next_stay_id, assigner.embedding_size)
    tracklets = Tracklets(stays, maps, clock, assigner.embed)
    return World(clock, maps, stays, tracklets, Objects(maps, recollection.next_object_id))


def recall(
    world: World, assigner: Assigner, remembered: Sequence[RememberedStay], first_stays: Mapping[int, int]
) -> list[Object]:
    """Adds stays, by rising id, with their links, names and ids. Returns their objects."""
    objects, with_id = world.objects, world.stays.with_id
    stays = [world.stays.add(_stay(each, world, assigner)) for each in remembered]
    objects.admit(stays)
    for each, stay in zip(remembered, stays):
        link, runner_up = each.state.link, each.state.runner_up
        decision = Decision(with_id(link.stay_id), link.probability, with_id(runner_up.stay_id), runner_up.probability)
        objects.decide(stay, decision)
        objects.name(stay, each.name)
    for object_id, stay_id in first_stays.items():
        if first := with_id(stay_id):
            objects.give_id(first, object_id)
    for each, stay in zip(remembered, stays):
        assigner.recall(world, stay, each)
        world.stays.changed.pop(stay)
    return list(dict.fromkeys(map(objects.of, stays)))


def _spans(remembered: RememberedStay) -> list[list[float]]:
    state = remembered.state
    return [[state.stamp_ns / SECOND_NS] * 2] if state.spans is None else list(state.spans.tolist())


def _stay(remembered: RememberedStay, world: World, assigner: Assigner) -> Stay:
    """A stay that has had no view of its own looks like its parent."""
    state, descriptor = remembered.state, remembered.descriptor
    if descriptor:
        embedding = assigner.embed(descriptor)
    else:
        parent = world.stays.with_id(state.link.stay_id)
        embedding = parent.embedding if parent else np.zeros(assigner.embedding_size, np.float32)
    extent = NOWHERE if state.extent is None else state.extent
    return Stay(
        state.stay_id,
        state.session_id,
        _spans(remembered),
        state.stamp_ns,
        embedding,
        remembered.views,
        NOWHERE if state.size is None else state.size,
        Place() if state.position is None else Place(state.position, extent, MAX_WEIGHT / 2),
        carried=state.carried,
        edition=state.edition,
        fixed=state.fixed,
        ignored=state.ignored,
        presence=state.presence,
        surface=state.surface,
    )
