"""Follows what users have told the memory: links that they have fixed, junk, and where they have put things."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from egomem_ros.records import Link, Notice, RememberedStay, StayState
from egomem_ros.tracking.assigner import Assigner, World
from egomem_ros.tracking.objects import Decision, Object
from egomem_ros.tracking.recall import recall
from egomem_ros.tracking.stays import Stay

Lookup = Callable[[int], Stay | None]  # from an id to its stay, or to the one that it has been folded into


def correct(world: World, assigner: Assigner, notice: Notice, find: Lookup) -> list[Object]:
    """Returns the objects that the notice changes. One that is told twice changes none."""
    touched: list[Stay] = []
    for state in notice.stays:
        stay, parent = find(state.stay_id), find(state.link.stay_id)
        if state.link.stay_id and not parent and state.fixed:
            continue  # it waits for its parent to be woken
        if stay is None and parent and state.stay_id >= world.stays.next_id:
            touched += _add(world, assigner, state, parent).stays
        elif stay and state.edition > stay.edition:
            touched += [*world.objects.of(stay).stays, *world.objects.stays_with(parent)]
            _amend(world, stay, state, parent)
    for object_id, stay_id in notice.first_stays.items():
        if (stay := find(stay_id)) and stay in touched:
            world.objects.give_id(stay, object_id)
    world.stays.changed |= dict.fromkeys(touched)
    return list(dict.fromkeys(map(world.objects.of, touched)))


def _add(world: World, assigner: Assigner, state: StayState, parent: Stay) -> Object:
    """The user has picked the thing up, or put it somewhere, and that is later than any sighting."""
    state = replace(state, link=Link(parent.stay_id, 1.0), spans=np.full((1, 2), world.clock.now))
    return recall(world, assigner, [RememberedStay(state, None, 0)], {})[0]


def _amend(world: World, stay: Stay, state: StayState, parent: Stay | None) -> None:
    stay.edition, stay.ignored = state.edition, state.ignored
    if state.stay_id != stay.stay_id:  # it has been folded, and its link is gone
        return
    stay.fixed = state.fixed
    if state.fixed:
        world.objects.decide(stay, Decision(parent, 1.0))
    if state.presence <= 0 and stay not in world.tracklets.followed():
        stay.presence = state.presence
