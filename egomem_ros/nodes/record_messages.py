"""What passes between the nodes, as messages and back. Nothing is rounded, so the live result is that of a replay."""

import dataclasses
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from egomem_ros import msg
from egomem_ros.geometry import Intrinsics
from egomem_ros.nodes import fields
from egomem_ros.nodes.fields import Message, flat, flat_vectors, read_vectors
from egomem_ros.records import (
    Correction,
    Descriptor,
    Event,
    EventKind,
    Observation,
    Percept,
    Recollection,
    RememberedTrack,
    Sighting,
    Status,
    Thumbnail,
    TrackUpdate,
    View,
)
from egomem_ros.srv import Recall

PAGE = 250  # objects in one answer of the recall service, which is then a few megabytes


def percept_message(percept: Percept) -> Message:
    return msg.Percept(
        stamp_ns=int(percept.stamp_ns),
        camera=percept.camera,
        world_frame=percept.world_frame,
        session=int(percept.session),
        epoch=int(percept.epoch),
        image_width=int(percept.image_size[0]),
        image_height=int(percept.image_size[1]),
        pose=flat("d", () if percept.pose is None else percept.pose),
        observations=_observations_message(percept.observations),
        searched=bool(percept.searched),
        thumbnail=[_thumbnail_message(percept.thumbnail)] if percept.thumbnail else [],
        picture=flat("B", percept.picture or b""),
        correction=_correction_message(percept.correction),
        described_by=percept.described_by,
    )


def read_percept(message: Message) -> Percept:
    return Percept(
        stamp_ns=message.stamp_ns,
        camera=message.camera,
        session=message.session,
        image_size=(message.image_width, message.image_height),
        pose=np.array(message.pose).reshape(4, 4) if message.pose else None,
        world_frame=message.world_frame,
        observations=_read_observations(message.observations),
        searched=message.searched,
        thumbnail=_read_thumbnail(message.thumbnail[0]) if message.thumbnail else None,
        picture=message.picture.tobytes() or None,
        epoch=message.epoch,
        correction=_read_correction(message.correction),
        described_by=message.described_by,
    )


def update_message(update: TrackUpdate, source: Message) -> Message:
    """`source` is the envelope that the percept came in."""
    percept = percept_message(dataclasses.replace(update.percept, observations=(), thumbnail=None))
    percept.envelope = source
    passed = update.correction is update.percept.correction
    return msg.TrackUpdate(
        percept=percept,
        observations=_observations_message([sighting.observation for sighting in update.sightings]),
        object_ids=flat("Q", [sighting.object_id for sighting in update.sightings]),
        positions=flat_vectors(sighting.position for sighting in update.sightings),
        extents=flat_vectors(sighting.extent for sighting in update.sightings),
        event_kinds=[event.kind.value for event in update.events],
        event_stamps_ns=flat("q", [event.stamp_ns for event in update.events]),
        event_ids=flat("Q", [event.object_id for event in update.events]),
        event_positions=flat_vectors(event.position for event in update.events),
        event_merged_ids=flat("Q", [event.merged_id for event in update.events]),
        passes_correction=passed,
        realignment=_correction_message(None if passed else update.correction),
    )


def read_update(message: Message) -> TrackUpdate:
    percept, observations = read_percept(message.percept), _read_observations(message.observations)
    places = read_vectors(message.positions), read_vectors(message.extents)
    happened = map(EventKind, message.event_kinds), message.event_stamps_ns, message.event_ids
    return TrackUpdate(
        percept,
        tuple(map(Sighting, message.object_ids, observations, *places)),
        tuple(map(Event, *happened, read_vectors(message.event_positions), message.event_merged_ids)),
        percept.correction if message.passes_correction else _read_correction(message.realignment),
    )


def event_message(event: Event, frame_id: str) -> Message:
    return msg.Event(
        header=fields.header(event.stamp_ns, frame_id),
        kind=event.kind.value,
        object_id=int(event.object_id),
        has_position=event.position is not None,
        position=fields.point(event.position),
        merged_id=int(event.merged_id),
    )


def read_event(message: Message) -> Event:
    position = fields.read_point(message.position) if message.has_position else None
    stamp_ns = fields.read_time(message.header.stamp)
    return Event(EventKind(message.kind), stamp_ns, message.object_id, position, message.merged_id)


def recall_page(recollection: Recollection, page: int) -> Message:
    tracks = recollection.tracks[page * PAGE : (page + 1) * PAGE]
    aliases = {} if page else recollection.aliases
    owned = [(row, descriptor) for row, track in enumerate(tracks) for descriptor in track.descriptors]
    return Recall.Response(
        success=True,
        pages=max(-(-len(recollection.tracks) // PAGE), 1),
        object_ids=flat("Q", [track.object_id for track in tracks]),
        positions=flat_vectors(track.position for track in tracks),
        extents=flat_vectors(track.extent for track in tracks),
        statuses=[track.status.value for track in tracks],
        last_seen_ns=flat("q", [track.last_seen_ns for track in tracks]),
        descriptors=_views_message([(row, View(descriptor, b"", b"", 0)) for row, descriptor in owned]),
        merged_ids=flat("Q", list(aliases)),
        surviving_ids=flat("Q", list(aliases.values())),
        next_id=int(recollection.next_id),
        world_frame=recollection.world_frame,
        map_id=recollection.map_id,
    )


def read_recollection(pages: Sequence[Message]) -> Recollection:
    tracks: list[RememberedTrack] = []
    for page in pages:
        descriptors: list[list[Descriptor]] = [[] for _ in page.object_ids]
        for row, view in _read_views(page.descriptors):
            descriptors[row].append(view.descriptor)
        places = read_vectors(page.positions), read_vectors(page.extents)
        states = map(Status, page.statuses), page.last_seen_ns, map(tuple, descriptors)
        tracks += map(RememberedTrack, page.object_ids, *places, *states)
    first = pages[0]
    aliases = dict(zip(first.merged_ids, first.surviving_ids))
    return Recollection(tuple(tracks), aliases, first.next_id, first.world_frame, first.map_id)


def _observations_message(observations: Sequence[Observation]) -> Message:
    surfaces = [item.surface for item in observations if item.surface is not None]
    return msg.Observations(
        runs=flat("q", [item.run for item in observations]),
        boxes=flat("d", [item.box for item in observations]),
        scores=flat("d", [item.score for item in observations]),
        pixels=flat("q", [item.pixels for item in observations]),
        positions=flat_vectors(item.position for item in observations),
        extents=flat_vectors(item.extent for item in observations),
        whole=flat("B", [item.whole for item in observations]),
        discovered=flat("B", [item.discovered for item in observations]),
        labels=[item.label for item in observations],
        views=_views_message([(row, item.view) for row, item in enumerate(observations) if item.view]),
        surface_sizes=flat("i", [-1 if item.surface is None else len(item.surface) for item in observations]),
        surfaces=flat("d", np.concatenate(surfaces) if surfaces else ()),
    )


def _read_observations(message: Message) -> tuple[Observation, ...]:
    views = dict(_read_views(message.views))
    boxes = np.array(message.boxes).reshape(-1, 4).tolist()
    positions, extents = read_vectors(message.positions), read_vectors(message.extents)
    points, sizes = np.array(message.surfaces).reshape(-1, 3), message.surface_sizes
    ends = list(accumulate(max(size, 0) for size in sizes))
    return tuple(
        Observation(
            run=run,
            box=tuple(boxes[row]),
            score=message.scores[row],
            pixels=message.pixels[row],
            position=positions[row],
            extent=extents[row],
            whole=bool(message.whole[row]),
            discovered=bool(message.discovered[row]),
            view=views.get(row),
            label=message.labels[row],
            surface=None if sizes[row] < 0 else points[ends[row] - sizes[row] : ends[row]],
        )
        for row, run in enumerate(message.runs)
    )


def _views_message(owned: Sequence[tuple[int, View]]) -> Message:
    files = [file for _, view in owned for file in (view.crop, view.mask)]
    return msg.Views(
        owners=flat("I", [row for row, _ in owned]),
        features=flat("f", [view.descriptor.feature for _, view in owned]),
        colours=flat("f", [view.descriptor.colour for _, view in owned]),
        reids=flat("f", [view.descriptor.reid for _, view in owned]),
        sharpness=flat("d", [view.sharpness for _, view in owned]),
        file_sizes=flat("I", [len(file) for file in files]),
        files=flat("B", b"".join(files)),
    )


def _read_views(message: Message) -> list[tuple[int, View]]:
    if not message.owners:
        return []
    count, packed = len(message.owners), message.files.tobytes()
    files = [packed[start:end] for start, end in pairwise(accumulate(message.file_sizes, initial=0))]
    parts = message.features, message.colours, message.reids
    descriptors = map(Descriptor, *(np.array(rows).reshape(count, -1) for rows in parts))
    return list(zip(message.owners, map(View, descriptors, files[::2], files[1::2], message.sharpness)))


def _thumbnail_message(thumbnail: Thumbnail) -> Message:
    width, height, *pinhole = dataclasses.astuple(thumbnail.intrinsics)
    return msg.Thumbnail(
        width=int(width),
        height=int(height),
        pinhole=np.array(pinhole, float),
        colour=flat("B", thumbnail.colour),
        depth=flat("f", () if thumbnail.depth is None else thumbnail.depth),
    )


def _read_thumbnail(message: Message) -> Thumbnail:
    shape = message.height, message.width
    return Thumbnail(
        Intrinsics(message.width, message.height, *message.pinhole.tolist()),
        np.array(message.colour).reshape(*shape, 3),
        np.array(message.depth).reshape(shape) if message.depth else None,
    )


def _correction_message(correction: Correction | None) -> Message:
    if correction is None:
        return msg.Correction()
    return msg.Correction(stamps_ns=flat("q", correction.stamps_ns), transforms=flat("d", correction.transforms))


def _read_correction(message: Message) -> Correction | None:
    if not message.stamps_ns:
        return None
    return Correction(np.array(message.stamps_ns), np.array(message.transforms).reshape(-1, 4, 4))
