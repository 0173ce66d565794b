"""Judges a text against what else a thing could be, and names the thing. Embeddings are rows of unit length."""

from collections.abc import Sequence

import numpy as np
from scipy.special import log_softmax, logsumexp, softmax

from egomem_ros.geometry import Array, normalised
from egomem_ros.retrieval.vocabulary import Kind

CAPTION = "a photo of a {}."
COLOURS = "red", "orange", "yellow", "green", "blue", "purple", "pink", "brown", "black", "white", "grey"
COLOURED = "object", "mug", "box", "toy", "bag", "tool"  # a colour's embedding is the mean over these
SHARPNESS = 100.0  # from cosines to logits, about as the model was trained
EARLIER_VIEWS = 1.2  # the weight of each that agrees wholly, against all those from the last place together
NAMES_A_COLOUR = 0.35  # the least cosine of a text with a colour, in any language
# A text borrows from the names that mean much the same: their size, and a share of their embeddings. The latter
# steadies a bare word, and above all a foreign one.
SIZE_SHARPNESS, SYNONYM_SHARPNESS, SYNONYM_SHARE = 20.0, 30.0, 0.2
# A thing may be this much smaller or larger than its kind, in logarithms: it is seldom seen whole.
SMALLER, LARGER, SIZE_SPREAD, WORST_SIZE_FIT = 0.55, 0.3, 0.3, -4.0
SIZES = np.geomspace(0.01, 3, 32)  # metres; a thing's size is rounded to one of these

# The log-odds that a text fits are these, times `Judge.features`. `egomem bench text` fits them.
WEIGHTS = np.array([1.32, -0.97, 0.74, 1.42, -0.91, -0.16], np.float32)

LABEL_SHARPNESS, SURE_OF_NAME, SURE_OF_BROAD_NAME, SURE_OF_COLOUR = 120.0, 0.35, 0.3, 0.6


def captions(kinds: Sequence[Kind]) -> list[str]:
    """Returns the texts whose embeddings a `Judge` needs."""
    names = [kind.name for kind in kinds] + [f"{colour} {noun}" for colour in COLOURS for noun in COLOURED]
    return list(map(CAPTION.format, names))


def wordings(subject: str, as_given: str = "") -> list[str]:
    """Returns the texts whose embeddings, summed, stand for a subject. A caption alone suits no foreign one."""
    return [CAPTION.format(subject), as_given or subject]


class Judge:
    """Knows a thing by its `looks`: the embedding of its views, followed by its size in metres, or 0 if unknown."""

    def __init__(self, kinds: Sequence[Kind], embeddings: Array) -> None:
        self._kinds, self._names = kinds, embeddings[: len(kinds)]
        self._any_name = self._names.mean(axis=0)
        self._meanings = normalised(self._names - self._any_name)
        colours = embeddings[len(kinds) :].reshape(len(COLOURS), len(COLOURED), -1).mean(axis=1)
        self._colours = colours - colours.mean(axis=0)
        self._size_fits = _size_fits(np.array([kind.size for kind in kinds]))

    def looks(self, views: Array, pixels: Sequence[int], here: Array, size: float) -> Array:
        """`here` marks the views from where the thing was last seen, of which there is at least one.

        Those count by their width, and by how clearly they show anything that has a name. The others came by links,
        which can be wrong, so they count only as far as they would be given the same names.
        """
        logits = SHARPNESS * views @ self._names.T
        own = normalised(np.sqrt(np.add(pixels, 1))[here] * softmax(logits[here].max(axis=1) / 2) @ views[here])
        agreement = (np.sqrt(softmax(logits, axis=1)) @ np.sqrt(softmax(SHARPNESS * (self._names @ own)))) ** 2
        return np.append(normalised(own + EARLIER_VIEWS * (agreement * ~here) @ views), size).astype(np.float32)

    def evidence(self, looks: Array) -> Array:
        """Returns for each thing its embedding, how well the vocabulary fits it, its colour, its size and a 1."""
        embeddings, sizes = looks[:, :-1], _size_numbers(looks[:, -1])
        rivals = logsumexp(SHARPNESS * embeddings @ self._names.T + self._size_fits[sizes], axis=1)
        colours = log_softmax(SHARPNESS * embeddings @ self._colours.T, axis=1)
        columns = embeddings, rivals, colours, np.eye(len(self._size_fits))[sizes], np.ones(len(looks))
        return np.column_stack(columns).astype(np.float32)

    def features(self, text: Array) -> Array:
        """Returns rows whose dot products with a thing's `evidence` are the features.

        These are the fits of the text, the vocabulary, the text's size and its colour, whether it has one, and a 1.
        """
        meaning, end = normalised(text - self._any_name), len(text)
        colours, likeness = normalised(self._colours) @ meaning, self._meanings @ meaning
        text = normalised(text + SYNONYM_SHARE * softmax(SYNONYM_SHARPNESS * likeness) @ self._names)
        names = log_softmax(SIZE_SHARPNESS * (self._meanings @ normalised(text - self._any_name)))
        rows = np.zeros((len(WEIGHTS), end + 1 + len(COLOURS) + len(self._size_fits) + 1), np.float32)
        rows[0, :end], rows[1, end], rows[5, -1] = SHARPNESS * text, 1, 1
        rows[2, -1 - len(self._size_fits) : -1] = logsumexp(self._size_fits + names, axis=1)
        rows[3, end + 1 + colours.argmax()] = rows[4, -1] = colours.max() > NAMES_A_COLOUR
        return rows

    def query(self, text: Array) -> Array:
        """Returns the vector whose dot product with a thing's `evidence` is the log-odds that the text fits."""
        vector: Array = WEIGHTS @ self.features(text)
        return vector

    def label(self, looks: Array) -> str:
        """Returns a name such as "white mug", a vaguer one such as "cup" or "kitchenware", or none if unsure."""
        embedding = looks[:-1]
        shares = softmax(LABEL_SHARPNESS * (self._names @ embedding) + self._size_fits[_size_numbers(looks[-1:])[0]])
        name = self._surest_name(shares)
        colours = softmax(SHARPNESS * self._colours @ embedding)
        plain = name and colours.max() >= SURE_OF_COLOUR and set(COLOURS).isdisjoint(name.lower().split())
        return f"{COLOURS[colours.argmax()]} {name}" if plain else name

    def _surest_name(self, shares: Array) -> str:
        general, share = _likeliest([kind.general for kind in self._kinds], shares)
        if not general or share < SURE_OF_NAME:
            broads = [kind.broad for kind in self._kinds]
            broad, share = _likeliest(broads, shares * [bool(each) for each in broads])
            return broad if share >= SURE_OF_BROAD_NAME else ""
        particular = [kind.general == general and kind.label != general for kind in self._kinds]
        name, share = _likeliest([kind.label for kind in self._kinds], shares * particular)
        return name if share >= SURE_OF_NAME else general


def _size_fits(kinds: Array) -> Array:
    """Returns the log-likelihood of each of SIZES, and last of an unknown size, for kinds of some sizes."""
    ratios = np.log(SIZES[:, None] / np.maximum(kinds, 1e-3))
    misses = np.maximum(np.maximum(ratios - LARGER, -ratios - SMALLER), 0) * (kinds > 0)
    fits = np.maximum(-((misses / SIZE_SPREAD) ** 2) / 2, WORST_SIZE_FIT)
    return np.vstack([fits, np.zeros(len(kinds))]).astype(np.float32)


def _size_numbers(sizes: Array) -> Array:
    return np.where(sizes > 0, np.sqrt(SIZES[:-1] * SIZES[1:]).searchsorted(sizes), len(SIZES))


def _likeliest(names: Sequence[str], shares: Array) -> tuple[str, float]:
    """Adds up the shares of equal names."""
    distinct, numbers = np.unique(names, return_inverse=True)
    totals = np.bincount(numbers, shares)
    return str(distinct[totals.argmax()]), float(totals.max())
