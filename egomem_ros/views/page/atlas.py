"""Picks the objects that a search names, and those in a part of the map, from any number of them."""

import re
import unicodedata
from dataclasses import dataclass

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.queries import Area
from egomem_ros.records import Status
from egomem_ros.store.overview import Overview
from egomem_ros.views.page.entries import DECIMALS, Entry, map_key, map_title

Bounds = tuple[float, ...]  # x0, y0, x1, y1 in metres
MARKS = "missing", "moved", "hand", "unverified", "present"  # an object has the first that applies
SHOWN = "all", "named", "ignored", *MARKS
MOST_POINTS, CELLS = 400, 20  # beyond that many in view, they are summed up in a grid with this many cells a side


@dataclass(frozen=True)
class Search:
    """The page has parted what was typed into ids and words, and has folded the words."""

    words: tuple[str, ...] = ()
    ids: tuple[int, ...] | None = None
    show: str = "all"
    area: str = ""
    since_ns: int = 0  # an earlier move does not count


def fold(text: str) -> str:
    """Drops case and accents, as `fold` in assets/sources.js does."""
    letters = unicodedata.normalize("NFKD", text)
    return "".join(letter for letter in letters if unicodedata.category(letter) != "Mn").upper().lower()


class Atlas:
    def __init__(self, overview: Overview, moved_ns: dict[int, int], areas: list[Area]) -> None:
        self.areas = {area.name: area for area in areas}
        self.overview, self.ids = overview, overview.ids
        self.moved_ns = np.array([moved_ns.get(each, -1) for each in overview.ids.tolist()], int)
        self._flat = overview.positions[:, :2].round(DECIMALS)
        texts: dict[tuple[str, str], int] = {}
        self._text_of = np.array(
            [texts.setdefault(each, len(texts)) for each in zip(overview.names, overview.labels)], int
        )
        self._texts = [fold(" ".join(each)) for each in texts]
        states = {each.value: np.array([status is each for status in overview.statuses], bool) for each in Status}
        self._flags = states | {
            "hand": overview.in_hand & states["present"],
            "present": ~overview.in_hand & states["present"],
            "named": np.array(list(map(bool, overview.names)), bool),
        }

    def flags(self, since_ns: int) -> dict[str, Array]:
        return self._flags | {"moved": self.moved_ns >= since_ns}

    def matching(self, search: Search) -> Array:
        """Returns a mask of the objects that fit every word, whatever `show` is."""
        flags = self.flags(search.since_ns)
        chosen = np.ones(len(self.ids), bool)
        if search.ids is not None:
            chosen &= np.isin(self.ids, search.ids)
        if search.area:
            area = self.areas.get(search.area)
            chosen &= area.holds(self.overview.positions) & (self.overview.maps == map_key(area)) if area else False
        for word in search.words:
            is_number = word.isascii() and word.isdigit()
            pattern = re.compile(rf"(?<![0-9]){word}(?![0-9])" if is_number else re.escape(word))
            fits = np.array([bool(pattern.search(text)) for text in self._texts], bool)[self._text_of]
            fits |= self.ids == float(word) if is_number else flags.get(word, False)
            chosen &= fits
        return chosen

    def shown(self, search: Search) -> dict[str, Array]:
        """Returns a mask for each value of `show`."""
        ignored = self.overview.ignored
        kinds = {"all": ~ignored, "ignored": ignored}
        return kinds | {name: flag & ~ignored for name, flag in self.flags(search.since_ns).items()}

    def inside(self, key: int, bounds: Bounds) -> Array:
        within = ((self._flat >= bounds[:2]) & (self._flat <= bounds[2:])).all(axis=1)
        return np.asarray(within & (self.overview.maps == key))

    def maps(self) -> list[Entry]:
        """Returns the maps that hold objects, that of the last seen first, each with its bounds."""
        placed, keys = np.isfinite(self._flat[:, 0]), self.overview.maps
        return [
            {
                "key": key,
                "title": map_title(key, self.overview.map_ids.get(key, "")),
                "bounds": _bounds(self._flat[placed & (keys == key)]),
            }
            for key in dict.fromkeys(keys[placed].tolist())
        ]

    def points(self, rows: Array, since_ns: int, bounds: Bounds) -> list[Entry]:
        """Returns a point for each row, or for each cell of a grid if they are many."""
        if not len(rows):
            return []
        flags, flat = self.flags(since_ns), self._flat[rows]
        marks = np.argmax([flags[name][rows] for name in MARKS], axis=0)
        # The cells' side is a power of two, so they stay as they are while the map is dragged.
        side = 2.0 ** np.ceil(np.log2(max(bounds[2] - bounds[0], bounds[3] - bounds[1], 1e-3) / CELLS))
        cells = np.floor(flat / side) - np.floor(flat.min(axis=0) / side)
        keys = cells @ [CELLS + 2, 1] if len(rows) > MOST_POINTS else self.ids[rows]
        order = np.argsort(keys, kind="stable")
        return [
            {
                "id": int(self.ids[rows[group]].min()),
                "called": self.overview.names[rows[group[0]]] or self.overview.labels[rows[group[0]]],
                "at": flat[group].mean(axis=0).round(DECIMALS).tolist(),
                "bounds": _bounds(flat[group]),
                "marks": {name: count for name, count in zip(MARKS, np.bincount(marks[group]).tolist()) if count},
            }
            for group in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
        ]


def _bounds(flat: Array) -> list[float]:
    return [*flat.min(axis=0).tolist(), *flat.max(axis=0).tolist()]
