"""Hands out paints, reusing a limited stock of textures so that many scenes fit in one compiled model."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.lab.sim import pictures
from egomem_ros.lab.sim.assets import Assets, read_picture
from egomem_ros.lab.sim.chance import Rng, pick, weighted
from egomem_ros.lab.sim.models import Paint
from egomem_ros.lab.sim.pictures import any_colour


class Palette:
    def __init__(self, assets: Assets, rng: Rng) -> None:
        self.assets, self.rng = assets, rng
        self._stock: dict[str, list[Array]] = defaultdict(list)

    def _stocked(self, kind: str, limit: int, make: Callable[[], Array]) -> Array:
        stock = self._stock[kind]
        if len(stock) == limit:
            return pick(self.rng, stock)
        stock.append(make())
        return stock[-1]

    def _photo(self) -> Array:
        if not self.assets.photos:
            return pictures.pattern(self.rng)
        return read_picture(pick(self.rng, self.assets.photos))

    def _material(self) -> Array:
        texture = read_picture(pick(self.rng, self.assets.textures))
        return pictures.recoloured(texture, self.rng) if self.rng.random() < 0.2 else texture

    def _gloss(self) -> float:
        return float(self.rng.random() ** 2 * 0.8)

    def _any(self, makers: dict[Callable[[], Paint], float]) -> Paint:
        return weighted(self.rng, makers)()

    def plain(self, vivid: float = 0.55) -> Paint:
        return Paint(any_colour(self.rng, vivid), gloss=self._gloss())

    def dark(self) -> Paint:
        return Paint(np.full(3, self.rng.uniform(0.03, 0.18)), gloss=self._gloss())

    def pale(self) -> Paint:
        return Paint(self.rng.uniform(0.75, 0.95) - self.rng.uniform(0, 0.04, 3), gloss=self._gloss() / 2)

    def metal(self) -> Paint:
        tint = pick(self.rng, [(1, 1, 1), (1, 1, 1), (1, 0.8, 0.45)])
        return Paint(self.rng.uniform(0.35, 0.75) * np.array(tint), gloss=1.0)

    def chrome(self) -> Paint:
        """MuJoCo draws no reflections, so they are painted on, in bands of light and dark."""
        return Paint(texture=self._stocked("chrome", 24, lambda: pictures.reflections(self.rng)), gloss=1.0)

    def glass(self) -> Paint:
        return Paint(0.5 + any_colour(self.rng) / 2, gloss=1.0, opacity=self.rng.uniform(0.35, 0.75))

    def grain(self, vivid: float = 0.3) -> Paint:
        return Paint(any_colour(self.rng, vivid), self._stocked("grain", 8, lambda: pictures.mottle(self.rng)), 0.05)

    def pattern(self) -> Paint:
        return Paint(texture=self._stocked("pattern", 24, lambda: pictures.pattern(self.rng)), gloss=0.05)

    def cloth(self) -> Paint:
        return self.pattern() if self.rng.random() < 0.35 else self.grain(0.55)

    def material(self) -> Paint:
        """Wood, stone or metal."""
        shade = self.rng.uniform(0.55, 1) * self.rng.uniform(0.9, 1, 3)
        return Paint(shade, self._stocked("material", 20, self._material), self._gloss() / 2)

    def tiles(self) -> Paint:
        ground = self.material() if self.rng.random() < 0.6 else self.grain()
        texture = ground.texture
        assert texture is not None
        tiled = self._stocked("tiles", 12, lambda: pictures.tiles(texture, self.rng))
        return Paint(ground.colour, tiled, self._gloss())

    def photo(self, glow: float = 0.0) -> Paint:
        return Paint(texture=self._stocked("photo", 40, self._photo), glow=glow, photo=bool(self.assets.photos))

    def swatch(self) -> Paint:
        """A small piece of a photo, which has a real camera's grain and seldom a whole object."""
        piece = self._stocked("swatch", 24, lambda: pictures.crop(self._photo()[-128:, :128], self.rng).copy())
        return Paint(texture=piece, gloss=self._gloss() / 2)

    def surface(self) -> Paint:
        """What furniture is made of."""
        return self._any(
            {self.material: 5, self.grain: 2, self.pale: 2, self.swatch: 0.7, self.plain: 1, self.dark: 0.5}
        )

    def cover(self) -> Paint:
        return Paint(texture=pictures.cover(self._photo(), self.rng), gloss=self._gloss())

    def packaging(self) -> Paint:
        return Paint(texture=pictures.packaging(self._photo(), self.rng), gloss=self._gloss())

    def peel(self, colour: Array) -> Paint:
        return Paint(texture=pictures.peel(colour, self.rng), gloss=self._gloss() / 2)

    def letter(self) -> Paint:
        return Paint(texture=pictures.letter(self._photo(), self.rng), gloss=0.02)

    def keys(self, columns: int, rows: int) -> Paint:
        return Paint(texture=self._stocked(f"keys {columns} {rows}", 4, lambda: pictures.keys(self.rng, columns, rows)))

    def finish(self) -> Paint:
        """What a small thing is coated with."""
        return self._any(
            {self.plain: 5, self.cover: 2, self.pattern: 1, self.material: 0.7, self.metal: 0.7, self.swatch: 0.5}
        )

    def screen(self) -> Paint:
        return self.photo(glow=0.7) if self.rng.random() < 0.4 else self.dark()
