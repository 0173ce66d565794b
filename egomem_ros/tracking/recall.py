"""Builds what the tracker knows from what the memory holds."""

import numpy as np

from egomem_ros.records import SECOND_NS, Recollection, RememberedStay
from egomem_ros.tracking.assigner import Assigner, World
from egomem_ros.tracking.clock import Clock
from egomem_ros.tracking.maps import Maps
from egomem_ros.tracking.objects import Decision, Objects
from egomem_ros.tracking.places import MAX_WEIGHT, NOWHERE, Place
from egomem_ros.tracking.stays import Stay, Stays
from egomem_ros.tracking.tracklets import Tracklets


def recalled_world(recollection: Recollection, map_id: str, assigner: Assigner) -> World:
    stays = {each.state.stay_id: _stay(each, assigner) for each in recollection.stays}
    clock = Clock(max((stay.end + 1e-3 for stay in stays.values()), default=0.0))
    maps, table = Maps(map_id, recollection.sessions, clock), Stays(recollection.next_stay_id, assigner.embedding_size)
    objects = Objects(maps, recollection.next_object_id)
    world = World(clock, maps, table, Tracklets(table, maps, clock, assigner.embed), objects)
    objects.admit([table.add(stay) for stay in stays.values()])
    for remembered, stay in zip(recollection.stays, stays.values()):
        link, runner_up = remembered.state.link, remembered.state.runner_up
        objects.decide(
            stay,
            Decision(stays.get(link.stay_id), link.probability, stays.get(runner_up.stay_id), runner_up.probability),
        )
        objects.name(stay, remembered.name)
    for object_id, stay_id in recollection.first_stays.items():
        objects.give_id(stays[stay_id], object_id)
    for remembered, stay in zip(recollection.stays, stays.values()):
        assigner.recall(world, stay, remembered)
    table.changed.clear()
    return world


def _stay(remembered: RememberedStay, assigner: Assigner) -> Stay:
    state, descriptor = remembered.state, remembered.descriptor
    extent = NOWHERE if state.extent is None else state.extent
    return Stay(
        state.stay_id,
        state.session_id,
        [[state.stamp_ns / SECOND_NS] * 2] if state.spans is None else state.spans.tolist(),
        state.stamp_ns,
        np.zeros(assigner.embedding_size, np.float32) if descriptor is None else assigner.embed(descriptor),
        remembered.views,
        NOWHERE if state.size is None else state.size,
        Place() if state.position is None else Place(state.position, extent, MAX_WEIGHT / 2),
        presence=state.presence,
        surface=state.surface,
    )
