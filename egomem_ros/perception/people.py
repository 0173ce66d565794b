"""What is done with the map of people: a grid of probabilities that spans the whole picture, at any size."""

import cv2
import numpy as np

from egomem_ros.geometry import Array

LIKELY = 0.5
POSSIBLE = 0.2  # a face that is missed costs more than a wall that is blurred
MARGIN = 2  # cells of the map
BLOCKS = 12  # along the picture's longer side; even a face that fills the picture is then a smudge


def people_mask(people: Array, shape: tuple[int, ...]) -> Array:
    """Returns which pixels of a picture of `shape` show a person, a hand or an arm."""
    return _enlarged(people, shape) > LIKELY


def blurred_mask(people: Array, shape: tuple[int, ...], keep: Array | None = None) -> Array:
    """Returns the pixels that may show a person, with a margin. Of `keep`, only those that likely do."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * MARGIN + 1,) * 2)
    possible: Array = _enlarged(cv2.dilate(people, disc), shape) > POSSIBLE
    return possible if keep is None else possible & ~keep | people_mask(people, shape)


def blur_people(picture: Array, people: Array, keep: Array | None = None) -> Array:
    """Returns the picture with its people blurred, or the same array if it has none.

    `keep` marks things, such as one in a hand, that the margin around a person should spare. The blur is made from a
    few block means, so no filter can bring the detail back.
    """
    if people.max() <= POSSIBLE:
        return picture
    height, width = picture.shape[:2]
    blocks = [max(round(BLOCKS * side / max(height, width)), 1) for side in (width, height)]
    means = cv2.GaussianBlur(cv2.resize(picture, blocks, interpolation=cv2.INTER_AREA), (3, 3), 0)
    return cv2.copyTo(
        _enlarged(means, picture.shape), blurred_mask(people, picture.shape, keep).view(np.uint8), picture.copy()
    )


def _enlarged(grid: Array, shape: tuple[int, ...]) -> Array:
    return cv2.resize(grid, (shape[1], shape[0]), interpolation=cv2.INTER_LINEAR)
