"""Keeps a forgotten thing out of new pictures, for as long as perception follows it."""

import sqlite3
from dataclasses import replace

import numpy as np

from egomem_ros.geometry import Array, box_areas, box_intersections
from egomem_ros.records import SECOND_NS, Sighting, TrackUpdate
from egomem_ros.store import blanking

UNTRACKED_NS = 2 * SECOND_NS  # a thing can be in the picture for about this long before and after it is tracked
_OF_STREAM = "FROM hidden WHERE camera = ? AND stream_id = ?"


def erased_sightings(db: sqlite3.Connection, update: TrackUpdate) -> list[Sighting]:
    ids = str([int(each.stay_id) for each in update.sightings])
    stored = {row[0] for row in db.execute("SELECT id FROM stays WHERE id IN (SELECT value FROM json_each(?))", (ids,))}
    return [each for each in update.sightings if each.stay_id not in stored]


def hide(db: sqlite3.Connection, update: TrackUpdate, erased: list[Sighting]) -> None:
    """Hides the tracklets of some sightings, and those that show other pieces of the same things."""
    percept = update.percept
    if erased:
        boxes = np.array([each.observation.box for each in erased])
        sighted = {each.observation.tracklet for each in update.sightings}
        tracklets = [each.observation.tracklet for each in erased]
        for each in percept.observations:
            box = np.array([each.box])
            if each.tracklet not in sighted and box_intersections(box, boxes).max() > 0.9 * box_areas(box)[0]:
                tracklets.append(each.tracklet)
        stream = percept.camera, int(percept.stream_id)
        db.execute("DELETE FROM hidden WHERE camera = ? AND stream_id != ?", stream)
        db.executemany(
            "REPLACE INTO hidden VALUES (?, ?, ?, ?)", [(*stream, int(n), percept.stamp_ns) for n in tracklets]
        )


def veiled(db: sqlite3.Connection, update: TrackUpdate, erased: list[Sighting]) -> TrackUpdate:
    """Returns the update without the erased sightings, and with pictures that show no hidden tracklet."""
    hide(db, update, erased)
    percept, stream = update.percept, (update.percept.camera, int(update.percept.stream_id))
    hidden = dict(db.execute(f"SELECT tracklet, seen_ns {_OF_STREAM}", stream).fetchall())
    if not hidden:
        return update
    kept = [each for each in update.sightings if not any(each is gone for gone in erased)]
    for tracklet in hidden.keys() & {each.observation.tracklet for each in kept}:  # it is remembered anew
        db.execute(f"DELETE {_OF_STREAM} AND tracklet = ?", (*stream, int(tracklet)))
        del hidden[tracklet]
    observed = [*percept.observations, *(each.observation for each in erased)]
    shown = [each for each in observed if each.tracklet in hidden]
    db.executemany(
        "REPLACE INTO hidden VALUES (?, ?, ?, ?)", [(*stream, int(each.tracklet), percept.stamp_ns) for each in shown]
    )
    lost = hidden.keys() - {each.tracklet for each in shown}
    boxes, picture = [np.array(each.box) for each in shown], percept.picture
    in_view = bool(boxes)
    if any(abs(percept.stamp_ns - hidden[tracklet]) <= UNTRACKED_NS for tracklet in lost):
        in_view = True
        picture = None  # it may be anywhere in this one
    elif picture and boxes and kept:
        picture = blanking.blank(picture, percept.image_size, boxes)
    sightings = tuple(_trimmed(each, boxes, in_view) for each in kept)
    return replace(update, percept=replace(percept, picture=picture), sightings=sightings)


def _trimmed(sighting: Sighting, boxes: list[Array], in_view: bool) -> Sighting:
    seen = sighting.observation
    if not (seen.view and in_view):
        return sighting
    view = replace(seen.view, surroundings=b"")
    if boxes and box_intersections(np.array([seen.box]), np.array(boxes)).any():
        view = replace(view, crop=blanking.trim(view.crop, view.mask))
    return replace(sighting, observation=replace(seen, view=view))
