"""Which tracks an observation is weighed against, and who gets a track that several want."""

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.tracking.association import NEW


def shortlist(similarities: Array, gaps: Array, allowed: Array, size: int) -> Array:
    """Returns, for each observation, the columns of the nearest tracks and of those that look most like it."""
    count, tracks = similarities.shape
    if not 0 < size < tracks:
        return np.broadcast_to(np.arange(tracks), (count, tracks))
    each, half = np.arange(count)[:, None], size // 2
    gaps = np.where(allowed, gaps, np.nan)
    nearest = np.argpartition(gaps, half, axis=1)[:, :half]
    ranks = np.where(allowed, -similarities, np.inf)
    ranks[each, nearest] = np.where(np.isnan(gaps[each, nearest]), ranks[each, nearest], -np.inf)
    return np.argpartition(ranks, size, axis=1)[:, :size]


def greedy(scores: Array, rows: Array) -> list[int]:
    """Accepts the most confident choice first. Column 0 of `scores` is a new track, and the others are `rows`."""
    chosen: dict[int, int] = {}
    options = rows.tolist()
    for flat in np.argsort(-scores, axis=None, kind="stable").tolist():
        observation, column = divmod(flat, scores.shape[1])
        row = options[observation][column - 1] if column else NEW
        if observation not in chosen and (row == NEW or row not in chosen.values()):
            chosen[observation] = row
            if len(chosen) == len(scores):
                break
    return [chosen[observation] for observation in range(len(scores))]


def hungarian(scores: Array, rows: Array) -> list[int]:
    """Takes what `greedy` takes, and finds the highest total. Each observation has a new track of its own to choose."""
    from scipy.optimize import linear_sum_assignment

    tracks, columns = np.unique(rows, return_inverse=True)
    each = np.arange(len(scores))
    table = np.full((len(scores), len(tracks) + len(scores)), -np.inf)
    table[each[:, None], columns.reshape(rows.shape)] = scores[:, 1:]
    table[each, len(tracks) + each] = scores[:, 0]
    _, best = linear_sum_assignment(table, maximize=True)
    return [int(tracks[column]) if column < len(tracks) else NEW for column in best]


RESOLVERS = {"greedy": greedy, "hungarian": hungarian}
