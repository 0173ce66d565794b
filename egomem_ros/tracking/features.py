"""What speaks for and against a branch of stays belonging to each of some objects. Nothing here changes any state."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from egomem_ros.geometry import Array, box_areas, distances, lengths, normalised
from egomem_ros.tracking.assigner import World
from egomem_ros.tracking.places import LEAST_MOVE, SIZE_SHARE
from egomem_ros.tracking.shortlists import AssociationQuery
from egomem_ros.tracking.stays import SEEN_PRESENCE, Stay

APPEARANCE = "best_similarity", "mean_similarity"
SIZE = ("sized", *(f"{axis}_{kind}" for kind in ("best", "mean") for axis in ("length", "width", "depth")))
PLACE = "located", "gap", "relative_gap", "nearest_gap", "covers", "is_covered", "height", "other_map"
HISTORY = (
    "unseen",
    "seen_since",
    "at_once",
    "box_covers",
    "box_is_covered",
    "stayed_put",
    "presence",
    "watched",
    "carried",
)
SETTING = "its_measurements", "measurements", "repeated", "explored"
BY_PLACE = (
    "in_place",
    "layout",
    *(f"{n}_elsewhere" for n in ("is", "unlike", "present", "intact", "calm", "crowd")),
)
FEATURES = (*APPEARANCE, *SIZE, *PLACE, *HISTORY, *SETTING, *BY_PLACE)
SAME_PLACE_BONUS = 0.3  # added to a stay's similarity when a parent is chosen, if the thing is still in its place
IN_PLACE, NEAR_PLACE = 0.04, 0.15  # metres within which a thing is exactly, and roughly, where it was
PLAINLY_ALIKE = 0.8  # a cosine
RESOLUTION = 0.004  # metres; sizes are compared no finer than depth can measure them


@dataclass(frozen=True)
class Comparison:
    features: Array  # (queries, objects, FEATURES)
    parents: Array  # (queries, objects): which of the object's stays the link would lead to


class _Columns:
    """The stays of several groups, as arrays of shape (groups, stays, ...). A short group repeats its last stay."""

    def __init__(self, groups: Sequence[Sequence[Stay]], world: World) -> None:
        stays = [stay for group in groups for stay in group]
        counts = np.array([len(group) for group in groups])[:, None]
        steps = np.arange(counts.max())
        self.real, spread = steps < counts, counts.cumsum(axis=0) - counts + np.minimum(steps, counts - 1)
        numbers = [
            (s.stay_id, s.start, s.end, s.views, s.place.weight, s.presence, s.intact_at, s.carried) for s in stays
        ]
        columns = np.moveaxis(np.array(numbers)[spread], -1, 0)
        self.id, self.start, self.end, self.views, self.weight, self.presence, self.intact_at, self.carried = columns
        self.map = np.array([world.maps.number(stay.session_id) for stay in stays])[spread]
        self.may_be_here = np.array([world.maps.may_be_current(stay.session_id) for stay in stays])[spread]
        # All that one camera sees in one place is somewhat alike, and by how much differs from place to place.
        typical = world.stays.typical.astype(np.float32)
        self.embedding = (np.array([stay.embedding for stay in stays]) - typical)[spread]
        self.position = np.array([stay.place.position for stay in stays])[spread]
        self.extent = np.array([stay.place.extent for stay in stays])[spread]
        self.log_size = np.log(np.array([stay.size for stay in stays]) + RESOLUTION)[spread]
        self.box = np.array([stay.box for stay in stays])[spread]
        # A stay counts by its views, but a long one does not drown the others. One with none counts only when alone.
        self.shares = (np.minimum(self.views, 2) + 1e-3) * self.real

    def mean(self, values: Array) -> Array:
        """Averages (groups, stays, n) values over each group's stays, leaving out those that are unknown."""
        shares = self.shares[..., None] * ~np.isnan(values[..., :1])
        with np.errstate(invalid="ignore"):
            means: Array = (np.nan_to_num(values) * shares).sum(axis=1) / shares.sum(axis=1)
        return means


def compare(
    queries: Sequence[AssociationQuery], objects: Sequence[Sequence[Stay]], allowed: Array, world: World
) -> Comparison:
    """`allowed` marks the pairs that count."""
    own, its = _Columns([query.branch for query in queries], world), _Columns(objects, world)
    earlier = its.id < own.id[:, :1, None]  # (queries, objects, stays), as are the gaps and the similarities
    previous = np.where(earlier, its.end, -np.inf).argmax(axis=2)
    gaps, same_map = _gaps(queries, own, its)
    similarities, mean_similarity = _similarities(own, its)
    in_place = (gaps < LEAST_MOVE) & (its.presence > 0)
    parents = np.where(earlier & its.real, similarities + SAME_PLACE_BONUS * in_place, -np.inf).argmax(axis=2)
    watched_ids = np.array([each.stay_id if (each := query.stay.watched_from) else 0 for query in queries])
    watched = (its.id == watched_ids[:, None, None]).any(axis=2)
    # A wrong link may have taken the object elsewhere since, so every place that has not been seen empty counts.
    standing_gap = np.fmin(
        _among(gaps, previous), np.fmin.reduce(np.where(earlier & (its.presence > 0), gaps, np.nan), 2)
    )
    best_similarity = scaled_similarity(similarities.max(axis=2))
    # Capped, so that of two identical things, the one that was elsewhere is never the likelier for looking the same.
    unlikeness = np.maximum(scaled_similarity(PLAINLY_ALIKE) - best_similarity, 0)
    presence = np.maximum(_at(its.presence, previous), 0) / SEEN_PRESENCE
    intact = _at(its.intact_at, previous) > own.start[:, :1]
    columns = [
        best_similarity,
        scaled_similarity(mean_similarity),
        *_size(own, its),
        *_place(own, its, previous, gaps, same_map),
        *_history(queries, objects, own, its, previous, earlier, allowed),
        presence,
        watched,
        np.maximum(own.carried[:, :1], _at(its.carried, previous)),
        np.minimum(_at(its.weight, previous), 1),
        np.minimum(own.weight[:, :1], 1),
        (own.views.max(axis=1) == 0)[:, None],
        np.array([[query.explored] for query in queries]),
        *_by_place(queries, standing_gap, watched, (unlikeness, presence, intact), world.objects.count),
    ]
    features = np.empty((*previous.shape, len(FEATURES)), np.float32)
    for number, values in enumerate(columns):
        features[..., number] = values
    return Comparison(np.nan_to_num(features, posinf=0, neginf=0), parents)


def scaled_similarity(cosine: Array | float) -> Array:
    scaled: Array = 6 * np.asarray(cosine) - 3
    return scaled


def _at(values: Array, chosen: Array) -> Array:
    """Picks one stay of each object for each query, from (objects, stays, ...) values."""
    picked: Array = values[np.arange(len(values)), chosen]
    return picked


def _among(values: Array, chosen: Array) -> Array:
    """The same for (queries, objects, stays) values."""
    return np.take_along_axis(values, chosen[..., None], axis=2)[..., 0]


def _similarities(own: _Columns, its: _Columns) -> tuple[Array, Array]:
    """Returns the cosine with each stay, and with each object's mean.

    A hand turns a thing over, so what a branch showed before a carry may match where its mean does not.
    """
    before_carry = (own.shares * (own.carried.cumsum(axis=1) == 0))[..., None] * own.embedding
    looks = normalised(np.stack([own.mean(own.embedding), before_carry.sum(axis=1)])).astype(np.float32)
    stays = normalised(its.embedding)
    each = (looks @ stays.reshape(-1, stays.shape[2]).T).max(axis=0).reshape(-1, *stays.shape[:2])
    return each, (looks @ normalised(its.mean(its.embedding)).T).max(axis=0)


def _size(own: _Columns, its: _Columns) -> list[Array]:
    size = own.mean(own.log_size)[:, None]
    to_mean, to_stays = size - its.mean(its.log_size), np.abs(size[:, None] - its.log_size)
    best = np.nan_to_num(to_stays.sum(axis=3), nan=np.inf).argmin(axis=2)
    to_best = np.take_along_axis(to_stays, best[..., None, None], axis=2)[:, :, 0]
    ratios = np.moveaxis(np.concatenate([to_best, np.abs(to_mean)], axis=2), 2, 0)
    return [~np.isnan(to_mean[..., 0]), *(3 * np.tanh(ratios))]


def _gaps(queries: Sequence[AssociationQuery], own: _Columns, its: _Columns) -> tuple[Array, Array]:
    """Returns the distance to each stay, and whether it is in the query's map."""
    positions = own.position[:, 0], own.position[:, 0] - [query.stay.offset.shift for query in queries]
    told, registered = (distances(each, its.position.reshape(-1, 3)) for each in positions)
    gaps = np.minimum(told, registered).reshape(len(queries), *its.real.shape)
    for number, query in enumerate(queries):
        if (ray := query.stay.ray) and not own.weight[number, 0]:
            towards = its.position - ray[0]
            gaps[number] = lengths(towards - ray[1] * np.maximum(towards @ ray[1], 0)[..., None])
    same_map = its.map == own.map[:, :1, None]
    # Another map may have the same origin, so a coincidence of places says something there. A distance says nothing.
    coincident = (gaps < LEAST_MOVE) & its.may_be_here & own.may_be_here[:, :1, None]
    return np.where(same_map | coincident, gaps, np.nan), same_map


def _place(own: _Columns, its: _Columns, previous: Array, gaps: Array, same_map: Array) -> list[Array]:
    gap = _among(gaps, previous)
    # Flat things have some thickness too.
    extent, other = own.extent[:, :1] + 5 * RESOLUTION, _at(its.extent, previous) + 5 * RESOLUTION
    way = own.position[:, :1] - _at(its.position, previous)
    reach = (extent + other) / 2 - np.abs(way) * (gap / (lengths(way) + 1e-6))[..., None]
    shared = np.maximum(np.minimum(reach, np.minimum(extent, other)), 0).prod(axis=-1)
    return [
        ~np.isnan(gap),
        _log_metres(gap),
        np.log1p(np.minimum(gap / (SIZE_SHARE * np.fmax(lengths(extent), lengths(other))), 10)),
        _log_metres(np.fmin.reduce(gaps, axis=2)),
        shared / other.prod(axis=-1),
        shared / extent.prod(axis=-1),
        np.abs(np.log(extent[..., 2] / other[..., 2])),
        ~_among(same_map, previous) & (_at(its.weight, previous) > 0) & (own.weight[:, :1] > 0),
    ]


def _by_place(
    queries: Sequence[AssociationQuery], gap: Array, watched: Array, evidence: Sequence[Array], objects: int
) -> list[Array]:
    """A thing in its place, among others in theirs, has few rivals. One that turns up elsewhere has all for rivals, so
    the `evidence` weighs more, and so does how little else has moved."""
    in_place, near = (np.nan_to_num(np.exp(-((gap / scale) ** 2))) for scale in (IN_PLACE, NEAR_PLACE))
    elsewhere, calm = (1 - near) * ~watched, np.log1p([[query.stay.offset.witnesses] for query in queries])
    crowd = np.log(max(objects, 30) / 30) / 2
    return [in_place, in_place * calm, *(elsewhere * each for each in (1, *evidence, calm, crowd))]


def _log_metres(gaps: Array) -> Array:
    logs: Array = np.log1p(np.minimum(gaps, 1.0) / 0.02) / 2
    return logs


def _history(
    queries: Sequence[AssociationQuery],
    objects: Sequence[Sequence[Stay]],
    own: _Columns,
    its: _Columns,
    previous: Array,
    earlier: Array,
    allowed: Array,
) -> list[Array]:
    start, box, other_box = own.start[:, :1], own.box[:, :1], _at(its.box, previous)
    unseen, at_once = start - _at(its.end, previous), np.zeros(previous.shape, bool)
    for query, candidate in np.argwhere(start <= its.end.max(axis=1)).tolist():
        at_once[query, candidate] = any(a.seen_with(b) for a in queries[query].branch for b in objects[candidate])
    corners = np.maximum(box[..., :2], other_box[..., :2]), np.minimum(box[..., 2:], other_box[..., 2:])
    # Boxes can be compared only if they are from about the same moment.
    shared = box_areas(np.concatenate(corners, axis=-1)) * (np.abs(own.end[:, :1] - _at(its.end, previous)) < 1.5)
    has_next, following = (~earlier).sum(axis=2) > 0, earlier.argmin(axis=2)
    stayed_put = has_next & (lengths(_at(its.position, following) - _at(its.position, previous)) < LEAST_MOVE / 2)
    # That an object stood still before and after speaks only against a sighting somewhere else.
    there = lengths(own.position[:, :1] - _at(its.position, previous)) < LEAST_MOVE
    return [
        np.log1p(np.clip(unseen, 0, 60)) / 2,
        ((unseen[:, None] < unseen[..., None] - 5) & allowed[:, None]).sum(axis=2) / 6,
        at_once,
        shared / np.maximum(box_areas(other_box), 1),
        shared / np.maximum(box_areas(box), 1),
        (stayed_put | ((unseen < 0) & ~at_once)) & ~there,
    ]
