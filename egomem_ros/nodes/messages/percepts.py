"""Percepts as messages and back. Nothing is rounded, so the live result is that of a replay."""

import dataclasses
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from egomem_ros import msg
from egomem_ros.geometry import Intrinsics
from egomem_ros.nodes.messages.fields import Message, flat, flat_vectors, read_vectors
from egomem_ros.records import (
    Correction,
    Descriptor,
    Observation,
    Percept,
    Thumbnail,
    View,
)


def percept_message(percept: Percept) -> Message:
    return msg.Percept(
        stamp_ns=int(percept.stamp_ns),
        camera=percept.camera,
        world_frame=percept.world_frame,
        stream_id=int(percept.stream_id),
        pose_epoch=int(percept.pose_epoch),
        disowned=bool(percept.disowned),
        jump=flat("d", () if percept.jump is None else percept.jump),
        epoch=int(percept.epoch),
        image_width=int(percept.image_size[0]),
        image_height=int(percept.image_size[1]),
        pose=flat("d", () if percept.pose is None else percept.pose),
        observations=observations_message(percept.observations),
        searched=bool(percept.searched),
        thumbnail=[_thumbnail_message(percept.thumbnail)] if percept.thumbnail else [],
        picture=flat("B", percept.picture or b""),
        correction=correction_message(percept.correction),
        described_by=percept.described_by,
        projection=flat("d", () if percept.projection is None else percept.projection),
    )


def read_percept(message: Message) -> Percept:
    return Percept(
        stamp_ns=message.stamp_ns,
        camera=message.camera,
        stream_id=message.stream_id,
        pose_epoch=message.pose_epoch,
        disowned=message.disowned,
        jump=np.array(message.jump).reshape(4, 4) if message.jump else None,
        image_size=(message.image_width, message.image_height),
        pose=np.array(message.pose).reshape(4, 4) if message.pose else None,
        world_frame=message.world_frame,
        observations=read_observations(message.observations),
        searched=message.searched,
        thumbnail=_read_thumbnail(message.thumbnail[0]) if message.thumbnail else None,
        picture=message.picture.tobytes() or None,
        epoch=message.epoch,
        correction=read_correction(message.correction),
        described_by=message.described_by,
        projection=np.array(message.projection).reshape(3, 3) if message.projection else None,
    )


def observations_message(observations: Sequence[Observation]) -> Message:
    surfaces = [item.surface for item in observations if item.surface is not None]
    return msg.Observations(
        tracklets=flat("q", [item.tracklet for item in observations]),
        boxes=flat("d", [item.box for item in observations]),
        scores=flat("d", [item.score for item in observations]),
        pixels=flat("q", [item.pixels for item in observations]),
        positions=flat_vectors(item.position for item in observations),
        extents=flat_vectors(item.extent for item in observations),
        bearings=flat_vectors(item.bearing for item in observations),
        truncated=flat("B", [item.truncated for item in observations]),
        discovered=flat("B", [item.discovered for item in observations]),
        held=flat("B", [item.held for item in observations]),
        labels=[item.label for item in observations],
        views=views_message([(row, item.view) for row, item in enumerate(observations) if item.view]),
        surface_sizes=flat("i", [-1 if item.surface is None else len(item.surface) for item in observations]),
        surfaces=flat("d", np.concatenate(surfaces) if surfaces else ()),
    )


def read_observations(message: Message) -> tuple[Observation, ...]:
    views = dict(read_views(message.views))
    boxes = np.array(message.boxes).reshape(-1, 4).tolist()
    positions, extents, bearings = map(read_vectors, (message.positions, message.extents, message.bearings))
    points, sizes = np.array(message.surfaces).reshape(-1, 3), message.surface_sizes
    ends = list(accumulate(max(size, 0) for size in sizes))
    return tuple(
        Observation(
            tracklet=tracklet,
            box=tuple(boxes[row]),
            score=message.scores[row],
            pixels=message.pixels[row],
            position=positions[row],
            extent=extents[row],
            truncated=bool(message.truncated[row]),
            bearing=bearings[row],
            discovered=bool(message.discovered[row]),
            held=bool(message.held[row]),
            view=views.get(row),
            label=message.labels[row],
            surface=None if sizes[row] < 0 else points[ends[row] - sizes[row] : ends[row]],
        )
        for row, tracklet in enumerate(message.tracklets)
    )


def views_message(owned: Sequence[tuple[int, View]]) -> Message:
    files = [file for _, view in owned for file in (view.crop, view.mask, view.surroundings)]
    return msg.Views(
        owners=flat("I", [row for row, _ in owned]),
        features=flat("f", [view.descriptor.feature for _, view in owned]),
        colours=flat("f", [view.descriptor.colour for _, view in owned]),
        reids=flat("f", [view.descriptor.reid for _, view in owned]),
        sharpness=flat("d", [view.sharpness for _, view in owned]),
        repeated=flat("B", [view.repeated for _, view in owned]),
        file_sizes=flat("I", [len(file) for file in files]),
        files=flat("B", b"".join(files)),
    )


def read_views(message: Message) -> list[tuple[int, View]]:
    if not message.owners:
        return []
    count, packed = len(message.owners), message.files.tobytes()
    files = [packed[start:end] for start, end in pairwise(accumulate(message.file_sizes, initial=0))]
    parts = message.features, message.colours, message.reids
    descriptors = map(Descriptor, *(np.array(rows).reshape(count, -1) for rows in parts))
    views = map(View, descriptors, files[::3], files[1::3], message.sharpness, map(bool, message.repeated), files[2::3])
    return list(zip(message.owners, views))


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


def correction_message(correction: Correction | None) -> Message:
    if correction is None:
        return msg.Correction()
    return msg.Correction(stamps_ns=flat("q", correction.stamps_ns), transforms=flat("d", correction.transforms))


def read_correction(message: Message) -> Correction | None:
    if not message.stamps_ns:
        return None
    return Correction(np.array(message.stamps_ns), np.array(message.transforms).reshape(-1, 4, 4))
