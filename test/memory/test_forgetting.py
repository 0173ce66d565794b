"""A red thing and a green one are filmed, and the red one is forgotten."""

from dataclasses import replace

import cv2
import numpy as np
from memory.diary import POSE, PROJECTION, Diary, stamp

from egomem_ros.cli.main import main
from egomem_ros.geometry import invert, transform
from egomem_ros.lab.retrieval.filling import made_up_view
from egomem_ros.networks.crops import close_view
from egomem_ros.queries import Erasure
from egomem_ros.records import Correction, Observation, Revision, Sighting
from egomem_ros.sensors.images import decode_image, encode_jpeg

RED, GREEN, WALL = (255, 0, 0), (0, 255, 0), (0, 0, 255)
THINGS = {1: (RED, (1, 0.3, 1.5)), 2: (GREEN, (1, -0.3, 1.5))}


def film(diary, frames, tracked, unreported=(), things=THINGS, projection=PROJECTION):
    """The camera slides sideways. All things are in the picture, whether or not they are tracked."""
    for _ in range(frames):
        pose, image, seen = POSE.copy(), np.full((480, 640, 3), WALL, np.uint8), {}
        pose[1, 3] = 0.2 * np.sin(diary.frame / 7)
        boxes = {}
        for number, (colour, place) in things.items():
            x, y, _ = PROJECTION @ transform(invert(pose), np.array(place))
            boxes[number] = box = tuple(round(edge) for edge in (x - 20, y - 20, x + 20, y + 20))
            cv2.circle(image, (round(x), round(y)), 20, colour, cv2.FILLED)
        for number, box in boxes.items():
            crop = image[box[1] : box[3], box[0] : box[2]]
            jpeg, mask = close_view(crop, (crop == things[number][0]).all(axis=2))
            view = replace(made_up_view(diary.rng), crop=jpeg, mask=mask, surroundings=encode_jpeg(image[::4, ::4], 85))
            place = np.array(things[number][1])
            seen[number] = Observation(number, box, 0.9, 1200, place, np.full(3, 0.1), False, True, view)
        sightings = [Sighting(n, seen[n], seen[n].position, seen[n].extent, n) for n in tracked]
        changes = {
            n: {"position": seen[n].position, "extent": seen[n].extent, "stamp_ns": stamp(diary.frame)} for n in tracked
        }
        observations = tuple(seen[n] for n in (*tracked, *unreported))
        picture = encode_jpeg(image[::2, ::2], 70)
        diary.send(sightings, (), picture, changes, pose=pose, projection=projection, observations=observations)


def pixels_of(colour, jpeg):
    return int((np.abs(decode_image(jpeg).astype(int) - colour).max(axis=2) < 90).sum())


def red_pixels(diary):
    tables = "frames", "crops", "surroundings"
    return sum(pixels_of(RED, jpeg) for table in tables for jpeg in diary.column(f"SELECT jpeg FROM {table}"))


def assert_only_red_is_gone(diary, with_wall=True):
    assert red_pixels(diary) == 0
    picture = diary.match(2, include_images=True).picture
    assert decode_image(picture).shape == (240, 320, 3) and pixels_of(GREEN, picture) > 200
    assert (pixels_of(WALL, picture) > 0.85 * 320 * 240) == with_wall


def test_a_neighbour_keeps_its_frames_with_the_thing_blanked_out(diary):
    film(diary, 10, [1, 2])
    assert red_pixels(diary) > 0
    assert diary.memory.erase(1) == Erasure(1, crops=10, frames=0, blanked_frames=3, trimmed_crops=0)
    assert_only_red_is_gone(diary)


def test_it_is_blanked_out_of_frames_in_which_it_was_not_tracked_after_a_correction_too(diary):
    film(diary, 5, [1])
    film(diary, 60, [2])
    shift = np.eye(4)
    shift[:3, 3] = 5, -3, 0
    diary.send(revisions=[Revision((1,), Correction.rigid(shift))])
    erasure = diary.memory.erase(1)
    assert (erasure.frames, erasure.blanked_frames) == (3, 3)
    assert_only_red_is_gone(diary)


def test_a_thing_that_has_two_stays_costs_its_neighbour_no_more(diary):
    film(diary, 5, [1, 2])
    film(diary, 5, [2, 3], things={2: THINGS[2], 3: THINGS[1]})
    diary.link(3, 1, parent=1)
    film(diary, 3, [2])
    diary.memory.forget(1)
    assert_only_red_is_gone(diary)


def test_where_its_place_in_a_frame_is_unknown_only_the_neighbours_are_left(diary):
    film(diary, 5, [1], projection=None)
    film(diary, 10, [2], projection=None)
    diary.memory.forget(1)
    assert_only_red_is_gone(diary, with_wall=False)


def test_no_new_frame_shows_it_while_it_stays_in_view_even_after_a_restart(path):
    with Diary(path) as diary:
        film(diary, 10, [1, 2])
        diary.memory.forget(1)
        for tracked, unreported in (([2], [1]), ([1, 2], []), ([2], [])):  # heeded; still on its way; lost for a moment
            film(diary, 6, tracked, unreported)
            assert_only_red_is_gone(diary)
    with Diary(path) as again:
        again.frame = diary.frame
        film(again, 40, [2], [1])
        assert_only_red_is_gone(again)
        assert again.column("SELECT max(stamp_ns) FROM frames") == [stamp(again.frame - 1)]


def test_no_crop_of_a_neighbour_keeps_a_piece_of_it(diary):
    touching = {1: (RED, (1, -0.24, 1.56)), 2: THINGS[2]}
    film(diary, 5, [1, 2], things=touching)
    assert pixels_of(RED, diary.column("SELECT jpeg FROM crops JOIN views ON id = view_id WHERE stay_id = 2")[0]) > 20
    assert diary.memory.erase(1).trimmed_crops == 5
    film(diary, 5, [2], [1], things=touching)
    assert red_pixels(diary) == 0


def test_surroundings_go_if_they_were_taken_near_its_place_and_stay_if_elsewhere(diary):
    film(diary, 5, [1], things={1: (RED, (1, 0.5, 1.5))}, projection=None)
    diary.wait(50)
    film(diary, 5, [2], projection=None)
    diary.wait(50)
    film(diary, 5, [3], things={3: (GREEN, (1, -0.5, 2.0))}, projection=None)
    diary.memory.forget(1)
    assert diary.column("SELECT stay_id FROM surroundings JOIN views ON id = view_id") == [3, 3, 3]


def test_crops_only_erases_surroundings_and_keeps_no_new_ones(path):
    with Diary(path) as diary:
        film(diary, 5, [1])
        assert diary.column("SELECT count(*) FROM surroundings") == [3]
    with Diary(path, crops_only=True) as again:
        again.frame = diary.frame
        film(again, 5, [1, 2])
        assert again.column("SELECT count(*) FROM surroundings") == [0]


def test_the_command_says_what_was_erased(path, capsys):
    with Diary(path) as diary:
        film(diary, 10, [1, 2])
    assert main(["forget", "1", "--memory", str(path)]) == 0
    said = "is erased, with 10 crops and 0 frames; it is blanked out of 3 frames and 0 crops of others"
    assert capsys.readouterr().out == f"object 1 {said}\n"
