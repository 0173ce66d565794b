"""Simulated things among others on a table, and descriptions that fit them. The descriptions are model-labelled."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.lab.sim import household, noise, shapes, things, vessels
from egomem_ros.lab.sim.assets import Assets
from egomem_ros.lab.sim.chance import log_uniform, pick
from egomem_ros.lab.sim.furniture import Support
from egomem_ros.lab.sim.heaps import Heap
from egomem_ros.lab.sim.meshes import cube
from egomem_ros.lab.sim.models import Model, Placed, camera_pose, pose_of
from egomem_ros.lab.sim.palette import Palette
from egomem_ros.lab.sim.renderer import Still
from egomem_ros.lab.sim.rooms import any_lighting
from egomem_ros.lab.sim.stills import Setup, lens, rendered
from egomem_ros.records import Instance

VIEWS = 3
SHAPES = (
    *(vessels.mug, vessels.bowl, vessels.pan, vessels.basket, vessels.bottle, vessels.vase, vessels.plant),
    *(shapes.book, shapes.letter, shapes.remote, shapes.phone, shapes.keyboard, shapes.laptop, shapes.keys),
    *(shapes.cable, shapes.glasses, shapes.headphones, shapes.scissors, shapes.gadget, household.can, household.pen),
)
REPEATS = r"ycb_[b-h]_(?!cups)|ycb_[cehij]_cups|(extra_large|medium)_clamp|dino_[45]|android_(figure_[cp]|lego)"


class Description(NamedTuple):
    text: str
    fits: str  # a pattern for the names of the scans and shapes that it is right for
    doubtful: str = "^$"  # likewise, of those for which it is neither right nor wrong


_TOYS = "schleich|dino|figure|turtles|android|abc|dragon|horse|orca|bunny"
_BOXES = "box|calendar|crunch|nescafe|crayons|fondant|cardboard|suitcase"
_SHOES = "reebok|boost|sperry|runner|bluefish"
DESCRIPTIONS = [
    Description(*row.split("; "))
    for row in f"""mug; mug; cups|pitcher|cordon
    coffee cup; mug; cups|pitcher|cordon
    taza; mug; cups|pitcher|cordon
    plastic cup; _cups; mug|pitcher|cordon
    white jug; porcelain_pitcher; ^mug|vase|cordon
    blue pitcher; pitcher_base; ^mug|vase
    screwdriver; screwdriver
    tournevis; screwdriver
    hammer; hammer
    spanner; wrench
    clamp; _clamp
    tool; screwdriver|hammer|wrench|_clamp; scissors|knife|spatula|spoon
    scissors; scissors
    red scissors; scissors_red; ^scissors
    Schere; scissors
    knife; knife
    spatula; spatula
    red spoon; spoon
    padlock; padlock
    chain; chain
    bell; school_bell
    shoe; {_SHOES}
    trainers; reebok|boost|runner; {_SHOES}
    zapato; {_SHOES}
    boot; sperry; {_SHOES}
    lemon; lemon
    orange; ycb_orange; figure_orange
    pear; pear
    plum; plum
    strawberry; strawberry
    Erdbeere; strawberry
    fruit; lemon|ycb_orange|pear|plum|strawberry
    baseball; baseball; softball
    golf ball; golf
    blue ball; racquetball; marbles
    ball; ball$; marbles
    dice; dice
    can of tuna; tuna
    tin can; tuna|^can$
    window cleaner; windex; ^bottle
    spray bottle; windex; ^bottle
    Windex; windex
    pill bottle; germanium|womens_multi; ^bottle
    box of sugar; sugar
    Jell-O; pudding
    box of crayons; crayons
    Nescafe; nescafe
    candy bars; crunch
    Lego set; lego_(city|friends|bricks); lego
    box; {_BOXES}; block|brick|book|caddy|kingston|peg
    dish rack; drainer; basket|caddy
    blue caddy; caddy; basket|drainer
    pencil case; pencil_case
    USB stick; kingston
    plate; plate; lid|bowl
    red plate; ycb_plate; ^bowl
    turquoise plate; plate_turquoise; ^bowl
    bowl; bowl; plate|cordon|^pan|basket
    pan lid; skillet_lid; ^pan
    block of wood; ycb_wood_block; blocks|peg
    toy plane; airplane
    school bus; school_bus
    yellow bus; school_bus
    toy train; railway_porter; railway
    dinosaur; dino|saurus; dragon|rahzar|yoshi
    horse; horse; unicorn
    unicorn; unicorn
    toy lion; lion
    rhino; rhino
    cow; bull
    eagle; eagle
    killer whale; orca
    stuffed animal; orca; {_TOYS}
    Mario; mario
    Spider-Man; spiderman
    ninja turtle; raphael; rahzar
    dog toy; kong; {_TOYS}|ball
    frying pan; ^pan; lid|bowl
    basket; basket; drainer|caddy|bowl
    bottle; bottle|germanium|womens_multi; vase
    vase; vase; pitcher|^bottle|plant|cordon
    house plant; plant
    book; ^book; letter|{_BOXES}
    sheet of paper; letter; ^book
    TV remote; remote
    mobile phone; ^phone
    computer keyboard; keyboard; laptop
    notebook computer; laptop
    keys; keys
    cable; cable
    spectacles; glasses
    headphones; headphones
    pen; ^pen$; crayons
    white bus; ^$
    green hammer; ^$
    blue plate; ^$; turquoise|^bowl
    green plate; ^$; turquoise|^bowl
    yellow ball; softball
    red ball; ^$; plum|marbles
    blue spoon; ^$
    red jug; ^$; ^mug|vase|cups
    banana; ^$
    wallet; ^$; pencil_case|gadget
    wrist watch; ^$
    camera; ^$; gadget
    umbrella; ^$
    toothpaste; ^$
    cereal; ^$
    tennis ball; ^$; softball
    pliers; ^$; clamp
    tomato; ^$
    toy elephant; ^$
    Batman; ^$""".replace("\n    ", "\n").splitlines()
]


@dataclass(frozen=True)
class Thing:
    name: str
    pictures: list[tuple[Array, Instance]]
    size: float  # its longest side, as badly measured as by perception


def described_things(assets: Assets, seed: int) -> Iterator[Thing]:
    """Yields the scans, less repeats of one kind, and two of each shape that looks like what it is called."""
    p = Palette(assets, np.random.default_rng(seed))
    models = [things.scanned(path) for path in assets.scans if not re.search(REPEATS, path.stem)]
    models += [things.generated(p, {shape: 1}) for shape in SHAPES * 2]
    stills = rendered([shot for model in models for shot in _shots(model, models, p)])
    errors = np.random.default_rng(seed)
    for model in models:
        pictures = [_picture(next(stills), p) for _ in range(VIEWS)]
        size = float(model.size.max() * np.exp(errors.normal(-0.15, 0.25)))
        yield Thing(model.name, [each for each in pictures if each], size)


def _shots(model: Model, others: list[Model], p: Palette) -> Iterator[Setup]:
    """The thing lies in one place among four others, and is seen from several sides and distances."""
    rng, span = p.rng, float(np.linalg.norm(model.size))
    ground = pick(rng, [p.surface, p.surface, p.cloth, p.pale])()
    stage = Model().add(cube(2.0, 4), (3, 3, 0.02), (0, 0, -0.01), ground)
    heap = Heap(Support(np.eye(4), (0.7, 0.7), 9.0), rng)
    subject = heap.drop(model, 1, 0.0, near=np.zeros(3))
    assert subject
    scene = [Placed(Model().box((30, 30, 0.02), (0, 0, -0.7), p.pale()), np.eye(4)), Placed(stage, pose_of()), subject]
    for angle in rng.uniform(0, 7, 4):
        near = (span / 2 + rng.uniform(0.08, 0.25)) * np.array([np.cos(angle), np.sin(angle), 0])
        scene += filter(None, [heap.drop(pick(rng, others), len(scene), 0.0, near=near)])
    lighting, distance = any_lighting(rng, rng.random() ** 2), log_uniform(rng, 0.6, 1.8)
    for _ in range(VIEWS):
        rise, turn, reach = rng.uniform(0.45, 1.2), rng.uniform(0, 7), distance * log_uniform(rng, 0.75, 1.3)
        eye = subject.centre + reach * np.array(
            [np.cos(rise) * np.cos(turn), np.cos(rise) * np.sin(turn), np.sin(rise)]
        )
        side = int(np.clip(2.2 * 525 * span / reach, 64, 400))  # a part of a picture of 640x480
        intrinsics = replace(lens(side, side, 60), fx=525.0, fy=525.0)
        yield Setup(scene, lighting, camera_pose(eye, subject.centre, rng.normal(0, 0.1)), intrinsics)


def _picture(still: Still, p: Palette) -> tuple[Array, Instance] | None:
    x, y, width, height = cv2.boundingRect((still.instances == 1).view(np.uint8))
    gain = np.exp(p.rng.normal(0, 0.15) + p.rng.normal(0, 0.03, 3)) * noise.auto_gain(still.colour)
    exposure = noise.Exposure(p.rng.normal(0, 1.5, 2), gain)
    instance = Instance((x, y, x + width, y + height), still.instances[y : y + height, x : x + width] == 1, 1.0)
    return (noise.expose(still.colour, exposure, p.rng), instance) if width * height > 100 else None
