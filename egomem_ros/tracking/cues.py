"""The default assigner's tokens: what speaks for and against each track being the object in question."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from egomem_ros.geometry import Array, box_areas, box_intersections
from egomem_ros.tracking.appearances import Appearances
from egomem_ros.tracking.arrays import distances, lengths, normalised
from egomem_ros.tracking.banks import Bank
from egomem_ros.tracking.choices import NEW, shortlist
from egomem_ros.tracking.runs import Place, Run, same_place_radius
from egomem_ros.tracking.tracks import KEPT_WEIGHT, Tracks

LOOKS = 4  # how many of a run's latest views are compared
TRAINED_TRACKS, TRAINED_MISSING = 70, 15  # about the most in a training walk
UNLIKE = 0.7  # the sum of the feature and colour cosines
TWIN_ALLOWANCE, GONE_ALLOWANCE = 1.0, 1.5  # in logits
EVEN_REID = 0.55  # the cosine that speaks neither for nor against
REID_SLOPE, REID_LIMITS = 12.0, (-4.0, 1.0)  # in logits
NEIGHBOURHOOD = 0.7  # metres
APPEARANCE_CUES = (
    *(f"{kind}_{cue}" for cue in ("feature", "colour") for kind in ("usual", "best", "latest", "mean")),
    "lead",
)
PLACE_CUES = ("located", "gap", "relative_gap", "covers", "is_covered", "sized", "length", "width", "height", "size")
HISTORY_CUES = ("unseen", "interleaved", "held", "box_covers", "box_is_covered", "emptiness", "unfound", "intact")
TRACK_CUES = ("displaced", "has_heir", "track_views", "track_measurements")
OWN_CUES = ("is_track", "views", "whole", "pixels", "sharpness", "score", "has_depth", "has_place", "explored")
CUES = (*APPEARANCE_CUES, *PLACE_CUES, *HISTORY_CUES, *TRACK_CUES, *OWN_CUES)


@dataclass(frozen=True)
class Question:
    """Asks which track a run, or a young track, continues."""

    run: Run | None
    row: int  # the asker's own, which is no answer
    features: list[Array]
    colours: list[Array]
    mean_feature: Array  # of any length
    mean_colour: Array
    reid: Array
    place: Place  # where it was first seen
    started: float
    own_cues: tuple[float, ...]

    @classmethod
    def of_run(cls, run: Run, tracks: Tracks) -> "Question":
        latest, shown = run.looks[-LOOKS:], run.looks[-1].observation
        assert shown and shown.view
        quality = (shown.whole, math.log(max(shown.pixels, 1) / 2000) / 2, shown.view.sharpness, shown.score)
        place = run.first_place if run.first_place.weight else run.place
        views = math.log1p(sum(look.weight for look in run.looks))
        return cls(
            run,
            run.row if run.founder else NEW,
            [look.feature for look in latest],
            [look.colour for look in latest],
            reduce(np.add, [look.weight * look.feature for look in run.looks]),
            reduce(np.add, [look.weight * look.colour for look in run.looks]),
            reduce(np.add, [look.weight * look.reid for look in run.looks]),
            place,
            run.started,
            (0, views, *quality, tracks.has_depth, min(place.weight, 1)),
        )

    @classmethod
    def of_track(cls, row: int, tracks: Tracks, looks: Appearances) -> "Question":
        place = tracks.place(row)
        own_cues = (1, math.log1p(looks.views[row]), 1, 0, 0, 0, tracks.has_depth, min(place.weight, 1))
        means = looks.mean_features[row], looks.mean_colours[row], looks.reids[row]
        return cls(None, row, *looks.typical(row, LOOKS), *means, place, float(tracks.born[row]), own_cues)


@dataclass(frozen=True)
class Tokens:
    rows: Array  # (questions, candidates)
    allowed: Array
    cues: Array  # (questions, candidates, CUES)
    priors: Array  # added to the network's logits
    elsewhere: Array  # choosing the candidate would mean that it has moved
    displaced: Array  # the rows, listed or not, in whose places the askers stand and which they do not resemble


def tokens(questions: Sequence[Question], tracks: Tracks, looks: Appearances, size: int) -> Tokens:
    """Shortlists the tracks that each question could continue, and describes each pairing."""
    every = slice(tracks.size)
    positions = np.array([question.place.position for question in questions])
    extents = np.array([question.place.extent for question in questions])
    started = np.array([[question.started] for question in questions])
    gaps = distances(positions, tracks.position[every])
    sizes = lengths(tracks.extent[every])
    near = gaps <= same_place_radius(np.fmax(lengths(extents)[:, None], sizes))
    if tracks.origin.any():  # under another origin, only a coincidence of places says anything
        near &= tracks.origin[every] >= 0
        gaps[(tracks.origin[every] != 0) & ~near] = np.nan
    allowed, holders = _candidates(questions, tracks, near, np.isnan(gaps), started)
    features = normalised(np.array([each.mean_feature for each in questions])) @ looks.mean_features[every].T
    colours = normalised(np.array([each.mean_colour for each in questions])) @ looks.mean_colours[every].T
    likeness = features + colours
    in_its_place = (gaps < 0.04 + 0.2 * sizes) & (tracks.seen[every] < started)
    displaced = (in_its_place & (likeness < UNLIKE)).any(axis=0)
    rows = shortlist(likeness, gaps, allowed, size)
    listed, union = (np.arange(len(rows))[:, None], rows), np.flatnonzero(np.bincount(rows.ravel()))
    columns = union.searchsorted(rows)

    cues = [
        *_nearest_looks([question.features for question in questions], looks.features, union, columns),
        features[listed],
        *_nearest_looks([question.colours for question in questions], looks.colours, union, columns),
        colours[listed],
        _leads(likeness[listed], allowed[listed]),
        *_place_cues(positions[:, None], extents[:, None], gaps[listed], tracks, rows),
        *_history_cues(questions, started, tracks, rows, holders),
        (tracks.displaced[every] | displaced)[rows],
        tracks.heir[rows] >= 0,
        np.log1p(looks.views[rows]) / 2,
        tracks.weight[rows] / KEPT_WEIGHT,
    ]
    table = np.empty((*rows.shape, len(CUES)), np.float32)
    for number, values in enumerate(cues):
        table[..., number] = values
    table[..., len(cues) : -1] = np.array([question.own_cues for question in questions])[:, None]
    # What turns up among things seen on an earlier visit has been put there. Elsewhere it may have always been.
    table[..., -1] = ((gaps < NEIGHBOURHOOD) & (tracks.born[every] < started - 5)).any(axis=1)[:, None]
    table[~np.isfinite(table)] = 0
    cue = dict(zip(CUES, table.transpose(2, 0, 1)))
    # What is seen beside an object that another run follows is a piece of it only if the two overlap.
    piece = (cue["is_covered"] > 0.3) | (cue["covers"] > 0.5) | (cue["box_is_covered"] > 0.5)
    allowed = allowed[listed] & (piece | (cue["held"] == 0))
    near = near[listed]
    priors = _priors(tracks, rows, near, cue) + _fingerprint_odds(questions, looks.reids[rows], near)
    return Tokens(rows, allowed, table, priors, (cue["located"] > 0) & ~near, np.flatnonzero(displaced))


def _priors(tracks: Tracks, rows: Array, near: Array, cue: dict[str, Array]) -> Array:
    """Corrects each candidate's odds, where the world differs from the training walks."""
    # The best look-alike among thousands of tracks proves less than the best among a few dozen.
    crowd = np.where(tracks.missing[rows], tracks.missing.sum() / TRAINED_MISSING, tracks.size / TRAINED_TRACKS)
    # The training walks are made rich in twins, so a near-perfect likeness proves more than it does there.
    likeness = np.minimum(np.maximum(cue["mean_feature"] + cue["mean_colour"] - 1.2, 0) / 0.4, 1)
    # In their one room nearly all that goes missing turns up again, so there even a poor likeness would do.
    unlike = (cue["emptiness"] >= 1) & (cue["lead"] < 0)
    priors: Array = ~near * (TWIN_ALLOWANCE * likeness - np.log(np.maximum(crowd, 1))) - GONE_ALLOWANCE * unlike
    return priors


def _fingerprint_odds(questions: Sequence[Question], fingerprints: Array, near: Array) -> Array:
    """Returns what the candidates' fingerprints add to the network's logits; nothing where one is unknown.

    They judge moves alone: in one place, two views often differ only by which parts the masks took in. A mismatch
    counts for more than a match, which a twin would give too.
    """
    own = normalised(np.array([question.reid for question in questions]))
    cosines = np.einsum("qi,qci->qc", own, fingerprints)
    odds = np.clip(REID_SLOPE * (cosines - EVEN_REID), *REID_LIMITS)
    return np.where(near | (cosines == 0), 0, odds)


def _candidates(
    questions: Sequence[Question], tracks: Tracks, near: Array, unlocated: Array, started: Array
) -> tuple[Array, dict[int, Run]]:
    """Rules out what was seen elsewhere at the same time. Also returns the run that holds each row in view."""
    every = slice(tracks.size)
    allowed = tracks.live[every] & (near | ((tracks.seen[every] < started) & (tracks.heir[every] < 0)))
    allowed &= (tracks.heir[every] < 0) | (tracks.origin[every] == 0)
    holders = {run.row: run for run in tracks.runs.values() if run.row != NEW}
    held = np.array(list(holders), int)
    columns = zip(questions, allowed[:, held].tolist(), near[:, held].tolist(), unlocated[:, held].tolist())
    allowed[:, held] = [
        [_may_share(question, *each) for each in zip(holders.values(), *flags)] for question, *flags in columns
    ]
    for number, question in enumerate(questions):
        run = question.run
        if run and run.predecessor != NEW:
            allowed[number, run.predecessor] = True
        if not run:
            allowed[number, list(tracks.together.get(question.row, ()))] = False
            allowed[number] &= tracks.heir[every] < 0
        if question.row != NEW:
            allowed[number, question.row] = False
    return allowed, holders


def _may_share(question: Question, holder: Run, otherwise: bool, near: bool, unlocated: bool) -> bool:
    """Tells whether the asker may be the object that `holder` follows."""
    run = question.run
    if holder is run or holder.seen < question.started:
        return holder is run or otherwise
    if run is None:
        return near and not holder.founder
    if not unlocated or run.camera != holder.camera:
        return near or unlocated
    return bool(box_intersections(np.array([run.observation.box]), np.array([holder.observation.box])).any())


def _nearest_looks(looks: Sequence[list[Array]], bank: Bank, listed: Array, columns: Array) -> list[Array]:
    """Returns how near each track's nearest cluster is: over a question's looks, for its best and for its latest."""
    counts = np.array([len(each) for each in looks])
    cosines = 1 - bank.nearest(np.array([look for each in looks for look in each]), listed) / 2
    # Each question is padded to the same number of looks with its latest.
    padded = (counts.cumsum() - 1)[:, None] - np.arange(LOOKS) * (real := np.arange(LOOKS) < counts[:, None])
    own = cosines[padded.T[:, :, None], columns]
    return [(own * (real.T / counts)[:, :, None]).sum(axis=0), own.max(axis=0), own[0]]


def _leads(likeness: Array, allowed: Array) -> Array:
    """Returns by how much each candidate looks more like the object than any other does."""
    ranked = np.sort(np.concatenate([np.zeros((len(likeness), 2)), likeness * allowed], axis=1))
    leads: Array = likeness - np.where(likeness >= ranked[:, -1:], ranked[:, -2:-1], ranked[:, -1:])
    return leads


def _place_cues(position: Array, extent: Array, gaps: Array, tracks: Tracks, rows: Array) -> list[Array]:
    own, other = extent + 0.02, tracks.extent[rows] + 0.02  # flat things have some thickness too
    reach = (own + other) / 2 - np.abs(position - tracks.position[rows])
    shared = np.maximum(np.minimum(reach, np.minimum(own, other)), 0).prod(axis=-1) + 0 * gaps
    sizes = lengths(own), lengths(other)
    size_ratio = np.log(sizes[0] / sizes[1])
    # An object that was moved has been turned about the vertical, which exchanges its length and width.
    own[..., :2].sort()
    other[..., :2].sort()
    width, length, height = np.abs(np.log(own / other)).transpose(2, 0, 1)
    return [
        ~np.isnan(gaps),
        np.log1p(np.minimum(gaps, 1.0) / 0.03) / 2,
        np.log1p(np.minimum(gaps / (sizes[0] + sizes[1]), 2) * 8) / 2,
        shared / other.prod(axis=-1),
        shared / own.prod(axis=-1),
        ~np.isnan(size_ratio),
        length,
        width,
        height,
        size_ratio,
    ]


def _history_cues(
    questions: Sequence[Question], started: Array, tracks: Tracks, rows: Array, holders: dict[int, Run]
) -> list[Array]:
    holding = list(holders.values())
    numbers = np.full(tracks.size, -1)
    numbers[list(holders)] = np.arange(len(holding))
    # For each question and holder: 1 if another camera's run holds the row, 2 if another run of the same camera does.
    rivalry = [
        [0 if not asker or asker is holder else 1 + (holder.camera == asker.camera) for holder in holding] + [0]
        for asker in (question.run for question in questions)
    ]
    rivals = np.array(rivalry)[np.arange(len(rows))[:, None], numbers[rows]]
    unseen, held, boxes = np.where(rivals, 0, started - tracks.seen[rows]), rivals == 2, tracks.box[rows]
    boxes[rivals == 1] = np.nan
    boxes[held] = np.array([holder.observation.box for holder in holding]).reshape(-1, 4)[numbers[rows][held]]
    own = np.array([[question.run.observation.box if question.run else (np.nan,) * 4] for question in questions])
    corners = np.maximum(own[..., :2], boxes[..., :2]), np.minimum(own[..., 2:], boxes[..., 2:])
    shared = box_areas(np.concatenate(corners, axis=-1)) * (held | (tracks.now - tracks.seen[rows] < 1.1))
    return [
        np.log1p(np.clip(unseen, 0, 120)) / 3,
        unseen < 0,
        held,
        shared / np.maximum(box_areas(boxes), 1),
        shared / np.maximum(box_areas(own), 1),
        np.minimum(tracks.emptiness[rows], 1),
        np.log1p(np.minimum(tracks.unfound[rows], 8)) / 2,
        tracks.intact[rows] >= np.maximum(started, tracks.seen[rows] + 0.01),
    ]
