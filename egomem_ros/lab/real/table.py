"""RGB-D pictures of a table whose things people rearranged. Each becomes a visit of 4 s, an hour after the last."""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from egomem_ros.geometry import Array, Intrinsics
from egomem_ros.lab.real.trial import START_NS, Json, LayoutError, Tally, overlap, read_json, trial
from egomem_ros.lab.sim.bags import POSE_DELAY_NS, transform_message, write_frames
from egomem_ros.lab.sim.walks import CAMERA, WORLD
from egomem_ros.queries import Match, Query
from egomem_ros.records import SECOND_NS, Frame, Status
from egomem_ros.settings import Settings

GAP_NS, STEP_NS, FRAMES = 3600 * SECOND_NS, SECOND_NS // 5, 20
PHOTOS = 2  # of each thing, cut from pictures of the other scenes

Visits = Sequence[Sequence[Json]]  # the things in each picture


def score_table(folder: Path, settings: Settings, tally: Tally) -> None:
    truth = read_json(folder / "truth.json")
    for stems in truth["scenes"].values():
        with tempfile.TemporaryDirectory(prefix="egomem-real-") as scratch:
            _write_bag(folder, truth, stems, bag := Path(scratch, "bag"))
            _score_scene(bag, folder, truth, stems, settings, tally)


def _score_scene(bag: Path, folder: Path, truth: Json, stems: list[str], settings: Settings, tally: Tally) -> None:
    visits, unscored = [truth["frames"][stem]["things"] for stem in stems], truth["unscored"]
    with trial(bag, settings) as run:
        ids = ids_by_visit(visits, run.tracks)
        score_ids(ids, unscored, tally)
        first = {name: n for visit in ids[::-1] for name, n in visit.items() if n and name not in unscored}
        for name, number in first.items():
            score_answer("first_id", [name], run.ask(Query(object_id=number)), visits, tally)
        for name, photo in _photos(folder, truth, stems):
            score_answer("photo", [name], run.ask(Query(image=photo)), visits, tally)
        for text, names in truth["texts"].items() if settings.memory.reads_text else ():
            score_answer("text", names, run.ask(Query(text=text)), visits, tally)


def ids_by_visit(visits: Visits, tracks: Sequence[Json]) -> list[dict[str, int | None]]:
    """Returns the id that each clear thing has in the last second of each visit."""
    late = defaultdict(list)
    for line in tracks:
        visit, since_ns = divmod(line["stamp_ns"] - START_NS, GAP_NS)
        if since_ns >= FRAMES * STEP_NS - SECOND_NS:
            late[visit].append(line)

    def settled(visit: int, box: Sequence[float]) -> int | None:
        votes: defaultdict[int, float] = defaultdict(float)
        for line in late[visit]:
            votes[line["id"]] += overlap(line["box"], box)
        return next((number for number, share in Counter(votes).most_common(1) if share), None)

    return [{t["name"]: settled(n, t["box"]) for t in things if t["clear"]} for n, things in enumerate(visits)]


def score_ids(ids: Sequence[dict[str, int | None]], unscored: Sequence[str], tally: Tally) -> None:
    last: dict[str, int] = {}
    owners: dict[int | None, str] = {}
    for visit in ids:
        for name, number in visit.items():
            if name not in unscored:
                tally.add("seen", number is not None)
            if name not in unscored and number is not None:
                if name in last:
                    tally.add("kept_id", number == last[name])
                tally.add("stolen_id", owners.get(number, name) != name)
                last[name] = number
        owners |= {number: name for name, number in visit.items()}


def score_answer(kind: str, names: Sequence[str], match: Match | None, visits: Visits, tally: Tally) -> None:
    """Right is the box of such a thing, in the last visit in which it was clear or in a later one."""
    sightings = [(n, thing) for n, things in enumerate(visits) for thing in things if thing["name"] in names]
    last_clear = {thing["name"]: n for n, thing in sightings if thing["clear"]}
    if not sightings:
        tally.add(f"{kind}_refused", match is None)
    elif last_clear:
        stamp_ns, box = match.track[-1] if match and match.track else (0, (0, 0, 0, 0))
        visit = (stamp_ns - START_NS) // GAP_NS
        hits = [thing["name"] for n, thing in sightings if n == visit and overlap(thing["box"], box)]
        right = any(visit >= last_clear.get(name, 0) for name in hits)
        tally.add(f"{kind}_found", right)
        tally.add(f"{kind}_misled", match is not None and not right)
        if match and right:
            tally.add("status_right", match.status is (Status.PRESENT if visit == len(visits) - 1 else Status.MISSING))


def _write_bag(folder: Path, truth: Json, stems: Sequence[str], path: Path) -> None:
    """Each frame has fresh sensor noise."""
    stamps = [(START_NS + n * GAP_NS + step * STEP_NS, stem) for n, stem in enumerate(stems) for step in range(FRAMES)]
    (fx, _, cx), (_, fy, cy), _ = truth["k"]
    height, width = (shape := _picture(folder, stems[0]).shape)[:2]
    noises = np.random.default_rng(0).normal(0, 2, (3, *shape)).astype(np.int16)[..., ::-1]

    def frames() -> Iterator[Frame]:
        camera = Intrinsics(width, height, fx, fy, cx, cy)
        for number, (stamp_ns, stem) in enumerate(stamps):
            colour = (_picture(folder, stem) + noises[number % FRAMES % 3]).clip(0, 255).astype(np.uint8)
            depth = _read(folder / "depth" / f"{stem}.png") / 1000
            yield Frame(stamp_ns, CAMERA, colour, camera, depth, None, WORLD, colour, (width, height), np.asarray)

    poses = ((ns, np.array(truth["frames"][stem]["pose"])) for ns, stem in stamps)
    write_frames(
        frames(), ((ns + POSE_DELAY_NS, "/tf", transform_message(ns, WORLD, CAMERA, p)) for ns, p in poses), path
    )


def _photos(folder: Path, truth: Json, stems: Sequence[str]) -> Iterator[tuple[str, Array]]:
    """Yields each thing's name with a photo of it from another scene."""
    sources = defaultdict(list)
    for stem in sorted(truth["frames"].keys() - set(stems)):
        for thing in truth["frames"][stem]["things"]:
            if thing["clear"] and thing["name"] not in truth["unscored"]:
                sources[thing["name"]].append((stem, np.array(thing["box"])))
    for name, boxes in sources.items():
        for stem, box in boxes[:: -(-len(boxes) // PHOTOS)]:
            margin = (box[2:] - box[:2]).max() // 5
            x0, y0, x1, y1 = (box + np.repeat([-margin, margin], 2)).clip(0)
            yield name, _picture(folder, stem)[y0:y1, x0:x1].copy()


def _picture(folder: Path, stem: str) -> Array:
    return _read(folder / "rgb" / f"{stem}.jpg")[..., ::-1]


def _read(path: Path) -> Array:
    if (image := cv2.imread(str(path), cv2.IMREAD_UNCHANGED)) is None:
        raise LayoutError(f"{path} is missing, or is not a picture")
    return image
