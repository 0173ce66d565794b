"""What passes between the tracker and the memory, as messages and back. Nothing is rounded."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from egomem_ros import msg
from egomem_ros.geometry import Array
from egomem_ros.nodes.messages import fields
from egomem_ros.nodes.messages.fields import Message, flat, flat_vectors, read_vectors
from egomem_ros.nodes.messages.percepts import (
    correction_message,
    observations_message,
    percept_message,
    read_correction,
    read_observations,
    read_percept,
    read_views,
    views_message,
)
from egomem_ros.records import (
    Event,
    EventKind,
    Link,
    Notice,
    Recollection,
    RememberedStay,
    Revision,
    Session,
    Sighting,
    StayState,
    TrackUpdate,
    View,
)
from egomem_ros.srv import Recall
from egomem_ros.store.viewpoints import coarse

PAGE = 500  # stays in one answer of the recall service, which is then a few megabytes


def update_message(update: TrackUpdate, source: Message) -> Message:
    """`source` is the envelope that the percept came in. Observations without an id go along: one may be forgotten."""
    sighted = {each.observation.tracklet for each in update.sightings}
    others = tuple(
        dataclasses.replace(each, view=None, surface=None)
        for each in update.percept.observations
        if each.tracklet not in sighted
    )
    small = update.percept.thumbnail and coarse(update.percept.thumbnail)
    percept = percept_message(
        dataclasses.replace(update.percept, observations=others, thumbnail=small, correction=None)
    )
    percept.envelope = source
    return msg.TrackUpdate(
        percept=percept,
        observations=observations_message([sighting.observation for sighting in update.sightings]),
        object_ids=flat("Q", [sighting.object_id for sighting in update.sightings]),
        stay_ids=flat("Q", [sighting.stay_id for sighting in update.sightings]),
        positions=flat_vectors(sighting.position for sighting in update.sightings),
        extents=flat_vectors(sighting.extent for sighting in update.sightings),
        event_kinds=[event.kind.value for event in update.events],
        event_stamps_ns=flat("q", [event.stamp_ns for event in update.events]),
        event_ids=flat("Q", [event.object_id for event in update.events]),
        event_positions=flat_vectors(event.position for event in update.events),
        event_merged_ids=flat("Q", [event.merged_id for event in update.events]),
        event_parted_ids=flat("Q", [event.parted_id for event in update.events]),
        event_stay_ids=flat("Q", [event.stay_id for event in update.events]),
        stays=list(map(_stay_message, update.stays)),
        revisions=[
            msg.Revision(session_ids=flat("Q", each.session_ids), correction=correction_message(each.correction))
            for each in update.revisions
        ],
        sessions=[msg.Session(**vars(session)) for session in update.sessions],
    )


def read_update(message: Message) -> TrackUpdate:
    places = read_vectors(message.positions), read_vectors(message.extents)
    happened = map(EventKind, message.event_kinds), message.event_stamps_ns, message.event_ids
    others = message.event_merged_ids, message.event_parted_ids, message.event_stay_ids
    return TrackUpdate(
        read_percept(message.percept),
        tuple(map(Sighting, message.object_ids, read_observations(message.observations), *places, message.stay_ids)),
        tuple(map(Event, *happened, read_vectors(message.event_positions), *others)),
        tuple(map(_read_stay, message.stays)),
        tuple(Revision(tuple(each.session_ids), read_correction(each.correction)) for each in message.revisions),
        tuple(map(_read_session, message.sessions)),
    )


def event_message(event: Event, frame_id: str) -> Message:
    return msg.Event(
        header=fields.header(event.stamp_ns, frame_id),
        kind=event.kind.value,
        object_id=int(event.object_id),
        has_position=event.position is not None,
        position=fields.point(event.position),
        merged_id=int(event.merged_id),
        parted_id=int(event.parted_id),
    )


def notice_message(notice: Notice) -> Message:
    ids = {"forgotten": notice.forgotten, "evicted": notice.evicted, "named_stays": list(notice.names)}
    ids |= {"object_ids": list(notice.first_stays), "first_stays": list(notice.first_stays.values())}
    return msg.Notice(
        names=list(notice.names.values()),
        stays=list(map(_stay_message, notice.stays)),
        woken=[_recollection_message(notice.woken)] if notice.woken else [],
        woken_ns=int(notice.woken_ns),
        **{name: flat("Q", values) for name, values in ids.items()},
    )


def read_notice(message: Message) -> Notice:
    return Notice(
        tuple(message.forgotten),
        tuple(message.evicted),
        dict(zip(message.named_stays, message.names)),
        tuple(map(_read_stay, message.stays)),
        dict(zip(message.object_ids, message.first_stays)),
        next(map(_read_recollection, message.woken), None),
        message.woken_ns,
    )


def recall_page(recollection: Recollection, page: int) -> Message:
    """What is not a stay's comes with the first page."""
    stays = recollection.stays[page * PAGE : (page + 1) * PAGE]
    part = Recollection(stays) if page else dataclasses.replace(recollection, stays=stays)
    pages = max(-(-len(recollection.stays) // PAGE), 1)
    return Recall.Response(success=True, pages=pages, recollection=_recollection_message(part))


def read_recollection(pages: Sequence[Message]) -> Recollection:
    parts = [_read_recollection(page.recollection) for page in pages]
    return dataclasses.replace(parts[0], stays=tuple(stay for part in parts for stay in part.stays))


def _recollection_message(recollection: Recollection) -> Message:
    stays, first_stays = recollection.stays, recollection.first_stays
    return msg.Recollection(
        stays=[_stay_message(stay.state) for stay in stays],
        descriptors=views_message(
            [(row, View(each.descriptor, b"", b"", 0)) for row, each in enumerate(stays) if each.descriptor]
        ),
        view_counts=flat("I", [stay.views for stay in stays]),
        names=[stay.name for stay in stays],
        object_ids=flat("Q", list(first_stays)),
        first_stays=flat("Q", list(first_stays.values())),
        sessions=[msg.Session(**vars(session)) for session in recollection.sessions],
        next_object_id=int(recollection.next_object_id),
        next_stay_id=int(recollection.next_stay_id),
    )


def _read_recollection(message: Message) -> Recollection:
    described = {row: view.descriptor for row, view in read_views(message.descriptors)}
    descriptors = map(described.get, range(len(message.stays)))
    return Recollection(
        tuple(map(RememberedStay, map(_read_stay, message.stays), descriptors, message.view_counts, message.names)),
        dict(zip(message.object_ids, message.first_stays)),
        tuple(map(_read_session, message.sessions)),
        message.next_object_id,
        message.next_stay_id,
    )


def _stay_message(state: StayState) -> Message:
    arrays = {name: getattr(state, name) for name in ("position", "extent", "surface", "spans", "size")}
    return msg.Stay(
        stay_id=int(state.stay_id),
        object_id=int(state.object_id),
        session_id=int(state.session_id),
        stamp_ns=int(state.stamp_ns),
        presence=float(state.presence),
        parent_id=int(state.link.stay_id),
        probability=float(state.link.probability),
        runner_up_id=int(state.runner_up.stay_id),
        runner_up_probability=float(state.runner_up.probability),
        folded_into=int(state.folded_into),
        carried=bool(state.carried),
        edition=int(state.edition),
        fixed=bool(state.fixed),
        ignored=bool(state.ignored),
        **{name: flat("d", () if values is None else values) for name, values in arrays.items()},
    )


def _read_stay(message: Message) -> StayState:
    return StayState(
        message.stay_id,
        message.object_id,
        message.session_id,
        message.stamp_ns,
        _array(message.position),
        _array(message.extent),
        message.presence,
        Link(message.parent_id, message.probability),
        Link(message.runner_up_id, message.runner_up_probability),
        _array(message.surface, 6),
        _array(message.spans, 2),
        _array(message.size),
        message.folded_into,
        message.carried,
        message.edition,
        message.fixed,
        message.ignored,
    )


def _array(field: Any, *row: int) -> Array | None:
    return np.array(field).reshape(-1, *row) if field else None


def _read_session(message: Message) -> Session:
    return Session(message.session_id, message.map_number, message.map_id, message.frame_id)
