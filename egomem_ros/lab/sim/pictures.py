"""Generated textures: patterns, print and keys."""

import cv2
import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.lab.sim.chance import Rng, log_uniform, pick, ripple

SIDE = 256
FONTS = cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_DUPLEX, cv2.FONT_HERSHEY_TRIPLEX, cv2.FONT_HERSHEY_SCRIPT_SIMPLEX


def any_colour(rng: Rng, vivid: float = 0.55) -> Array:
    """Returns RGB from 0 to 1. Much of a real room is black, white, grey or beige."""
    if rng.random() < vivid:
        hsv = np.array([[[rng.uniform(0, 360), rng.uniform(0.25, 0.95), rng.uniform(0.25, 1)]]], np.float32)
        return np.array(cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)[0, 0], float)
    level = pick(rng, [rng.uniform(0.04, 0.2), rng.uniform(0.2, 0.75), rng.uniform(0.75, 0.98), rng.uniform(0.8, 0.98)])
    tinted: Array = level * (1 - rng.random() ** 3 * np.array([0, 0.12, 0.3]))
    return tinted


def _ink(rng: Rng, vivid: float = 0.6) -> list[int]:
    return [int(255 * value) for value in any_colour(rng, vivid)]


def _bytes(picture: Array) -> Array:
    return np.ascontiguousarray(np.clip(picture, 0, 255), np.uint8)


def _blank(colour: list[int]) -> Array:
    return np.full((SIDE, SIDE, 3), colour, np.uint8)


def _words(rng: Rng, length: int) -> str:
    return "".join(rng.choice(list("eeetttaaooiinnsshrdlcumwfgypb102      "), length)).strip()


def crop(picture: Array, rng: Rng, least: float = 0.4) -> Array:
    height, width = (np.array(picture.shape[:2]) * rng.uniform(least, 1)).astype(int) + 1
    y, x = rng.integers(max(picture.shape[0] - height, 1)), rng.integers(max(picture.shape[1] - width, 1))
    return picture[y : y + height, x : x + width]


def recoloured(picture: Array, rng: Rng) -> Array:
    hsv = cv2.cvtColor(picture, cv2.COLOR_RGB2HSV_FULL)
    levels = np.arange(256)
    table = [(levels + rng.integers(256)) % 256, levels * rng.uniform(0, 1.3), levels * rng.uniform(0.35, 1.25)]
    return cv2.cvtColor(cv2.LUT(hsv, _bytes(np.stack(table, -1)[None])), cv2.COLOR_HSV2RGB_FULL)


def mottle(rng: Rng) -> Array:
    """Returns a pale grain, to be tinted: plaster, carpet, cloth or stone."""
    shape = SIDE // 2, SIDE // 2
    grain = sum(ripple(rng, shape, cell) * log_uniform(rng, 0.5, 14) for cell in (1, 3, 9, 30))
    quarter = _bytes(np.dstack([230 + grain] * 3))
    return cv2.copyMakeBorder(quarter, 0, shape[0], 0, shape[1], cv2.BORDER_REFLECT)


def pattern(rng: Rng) -> Array:
    """Returns stripes, checks, dots, blots or an ornament."""
    y, x = np.mgrid[:SIDE, :SIDE].astype(np.float32) * (2 * np.pi * int(rng.integers(2, 14)) / SIDE)
    kind = rng.integers(6)
    if kind < 4:
        field = [np.sin(x), np.sin(y), np.sign(np.sin(x)) + np.sign(np.sin(y)), np.sin(x) + np.sin(y) - 1][kind]
    else:
        field = ripple(rng, (SIDE, SIDE), log_uniform(rng, 5, 40))
        field = field if kind == 4 else (field + field[::-1] + field[:, ::-1] + field[::-1, ::-1]) / 2
    inks = np.array([_ink(rng, 0.45) for _ in range(3)])
    inks = inks[0] + (inks - inks[0]) * rng.uniform(0.2, 1)
    return cv2.multiply(_bytes(inks)[np.digitize(field, [-0.3, rng.uniform(0.2, 1.2)])], mottle(rng), scale=1 / 240)


def tiles(ground: Array, rng: Rng) -> Array:
    """Cuts a texture into tiles, bricks or planks."""
    picture = cv2.resize(ground, (SIDE, SIDE)).astype(np.float32)
    height, width = pick(rng, [(64, 64), (32, 32), (128, 128), (32, 64), (16, 128), (32, 256)])
    spread, joint, staggered = rng.uniform(0, 0.15), rng.uniform(30, 220), height != width
    for row, y in enumerate(range(0, SIDE, height)):
        for x in range(0, SIDE, width):
            picture[y : y + height, x : x + width] *= rng.normal(1, spread)
            picture[y, :] = picture[y : y + height, x] = joint
        picture[y : y + height] = np.roll(picture[y : y + height], staggered * row * width // 2, axis=1)
    return _bytes(picture)


def _paste(page: Array, photo: Array, rng: Rng) -> None:
    width, height = rng.integers(SIDE // 4, SIDE * 7 // 8, 2)
    x, y = rng.integers(SIDE - width), rng.integers(SIDE - height)
    page[y : y + height, x : x + width] = cv2.resize(crop(photo, rng), (width, height), interpolation=cv2.INTER_AREA)


def cover(photo: Array, rng: Rng) -> Array:
    """Returns the print of a magazine, a book or a packet."""
    page, style = _blank(_ink(rng, 0.7)), rng.random()
    if style < 0.4:
        page = cv2.resize(crop(photo, rng), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    for _ in range(rng.integers(3)):
        x, y, reach = rng.integers(SIDE, size=3).tolist()
        if rng.random() < 0.6:
            cv2.rectangle(page, (0, y), (SIDE, y + reach // 4), _ink(rng), -1)
        else:
            cv2.circle(page, (x, y), reach // 4, _ink(rng), -1, cv2.LINE_AA)
    if style > 0.6:
        _paste(page, photo, rng)
    for line in range(rng.integers(2, 8)):
        scale = rng.uniform(0.9, 2) if line == 0 else rng.uniform(0.3, 0.8)
        at = int(rng.integers(5, 90)), int(rng.integers(40, SIDE))
        words = _words(rng, int(rng.integers(5, 14)))
        words = words.upper() if rng.random() < 0.5 else words.title()
        cv2.putText(page, words, at, pick(rng, FONTS), scale, _ink(rng, 0.3), 1 + int(scale * 1.5), cv2.LINE_AA)
    return page


def packaging(photo: Array, rng: Rng) -> Array:
    """Returns four panels side by side, in a brand's colours: the front, small print, the back, and a bar code."""
    ground, accent, ink = _ink(rng, 0.8), _ink(rng), pick(rng, [[245] * 3, [20] * 3, _ink(rng)])
    front, flank = _blank(ground), _blank(ground)
    if rng.random() < 0.5:
        top, height = rng.integers((10, 15), (SIDE, 110)).tolist()
        front[top : top + height] = flank[top : top + height] = accent
    if rng.random() < 0.25:
        front = cv2.resize(crop(photo, rng), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    elif rng.random() < 0.7:
        _paste(front, photo, rng)
    middle, axes = int(rng.integers(50, 170)), rng.integers((60, 20), (125, 60)).tolist()
    if rng.random() < 0.6:
        cv2.ellipse(front, (SIDE // 2, middle), axes, rng.normal(0, 15), 0, 360, pick(rng, [accent, _ink(rng)]), -1)
    for line in range(rng.integers(1, 3)):
        at = int(rng.integers(5, 50)), middle + 45 * line
        cv2.putText(front, _words(rng, 7).title(), at, pick(rng, FONTS), rng.uniform(1.3, 2.4), ink, 5)
    coded = flank.copy()
    if rng.random() < 0.5:
        flank[rng.integers(20, 120) : rng.integers(150, 240), 30:-30] = pick(rng, [[235] * 3, accent])
    for y in range(rng.integers(20, 100), rng.integers(120, 240), 14):
        cv2.putText(flank, _words(rng, 20), (35, y), FONTS[0], 0.5, ink, 1)
    coded[170:230, 70:190] = 240
    coded[176:224, 80:180][:, rng.random(100) < 0.4] = 20
    panels = [front, flank, pick(rng, [front, front, flank]), coded]
    return np.hstack([cv2.resize(panel, (SIDE // 4, SIDE // 2), interpolation=cv2.INTER_AREA) for panel in panels])


def peel(colour: Array, rng: Rng) -> Array:
    """Returns the skin of a fruit, with a blush and specks."""
    shape = SIDE // 4, SIDE // 4
    blush = ripple(rng, shape, 24)[..., None] * rng.normal(0, (0.06, 0.14, 0.06))
    specks = ripple(rng, shape, rng.uniform(1.5, 5))[..., None] > rng.uniform(1, 4)
    return _bytes(255 * colour * np.exp(blush - specks * rng.uniform(0.2, 0.9)))


def letter(photo: Array, rng: Rng) -> Array:
    """Returns a page of text, or an envelope with a few lines."""
    page = _blank([245, 245, 240] if rng.random() < 0.75 else rng.integers(170, 255, 3).tolist())
    ink, font = rng.integers(0, 110, 3).tolist(), pick(rng, FONTS)
    top, bottom, left = (25, 240, 18) if rng.random() < 0.65 else (120, 175, int(rng.integers(30, 110)))
    for y in range(top, bottom, rng.integers(8, 16)):
        if rng.random() < 0.85:
            words = _words(rng, int(rng.integers(15, 60)))
            cv2.putText(page[:, :-18], words, (left, y), font, 0.28, ink, 1, cv2.LINE_AA)
    if rng.random() < 0.3:
        _paste(page, photo, rng)
    cv2.rectangle(page, (205, 10), (240, int(rng.integers(10, 45))), _ink(rng), -1)
    return page


def keys(rng: Rng, columns: int, rows: int) -> Array:
    """Returns the face of a keyboard, a remote control or a socket."""
    ground = _ink(rng, 0.05)
    page, ink = _blank(ground), [abs(ground[0] - int(rng.integers(30, 90)))] * 3
    width, height = (SIDE - 24) // columns, (SIDE - 24) // rows
    for x in range(12, 12 + width * columns, width):
        for y in range(12, 12 + height * rows, height):
            corners = (x + width // 7, y + height // 7), (x + width * 6 // 7, y + height * 6 // 7)
            cv2.rectangle(page, *corners, _ink(rng) if rng.random() < 0.08 else ink, -1)
            cv2.circle(page, (x + width // 2, y + height // 2), 2, (160, 160, 160), -1)
    return page


def reflections(rng: Rng) -> Array:
    """What polished steel mirrors: blotches from near black to white."""
    blotches = rng.normal(rng.uniform(0.35, 0.85), rng.uniform(0.1, 0.45), rng.integers(3, 12, 2))
    tinted = cv2.resize(blotches, (64, 64), interpolation=cv2.INTER_CUBIC)[..., None] * rng.uniform(0.85, 1, 3)
    picture: Array = (255 * tinted.clip(0.03, 1)).astype(np.uint8)
    return picture
