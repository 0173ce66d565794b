"""Follows the links from a stay to where its object was last seen, and finds where else it may be."""

import sqlite3
from dataclasses import dataclass

from egomem_ros.store import catalogue

DOUBTFUL = 0.8  # a link of a lower probability gives the answer a second candidate, and so does a runner-up of the rest


@dataclass(frozen=True)
class Candidate:
    object_id: int
    probability: float  # that it is the thing asked for, as far as the links go
    stay_ids: frozenset[int] | None = None  # if it is only a part of the object


def candidates(db: sqlite3.Connection, stay_id: int) -> list[Candidate]:
    """Returns the stay's object, and then what it would end in if a doubtful link had been decided the other way."""
    (object_id,) = catalogue.owners(db, [stay_id])
    stays = {
        row["id"]: row
        for row in db.execute("SELECT id, parent_id, probability FROM stays WHERE object_id = ?", (object_id,))
    }

    def ancestors(each: int) -> set[int]:
        found = set()
        while each in stays and each not in found:
            found.add(each)
            each = stays[each]["parent_id"]
        return found

    latest = catalogue.latest_stay(db, object_id)
    weakest = min(ancestors(stay_id) ^ ancestors(latest), key=lambda each: stays[each]["probability"], default=None)
    probability = 1.0 if weakest is None else stays[weakest]["probability"]
    others = []
    if probability < DOUBTFUL:
        side = frozenset(each for each in stays if (weakest in ancestors(each)) == (weakest in ancestors(stay_id)))
        others.append(Candidate(object_id, 1 - probability, side))
    successor = db.execute(
        f"""SELECT object_id, runner_up_probability FROM stays WHERE runner_up_id != 0 AND object_id != ? AND id > ?
        AND runner_up_id IN ({", ".join(map(str, stays))}) ORDER BY 2 DESC""",
        (object_id, latest),
    ).fetchone()
    if successor and successor[1] > 1 - DOUBTFUL and not catalogue.is_ignored(db, successor[0]):
        others.append(Candidate(successor[0], probability * successor[1]))
        probability *= 1 - successor[1]
    return [Candidate(object_id, probability), *others]
