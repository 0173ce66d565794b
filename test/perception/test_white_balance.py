import numpy as np
import pytest

from egomem_ros.geometry import Intrinsics
from egomem_ros.perception.white_balance import WhiteBalance
from egomem_ros.records import Frame

WOOD, PAPER, MUG = (150, 100, 60), (205, 205, 205), (40, 90, 170)


def frame(seconds, light=(1, 1, 1), paper=True):
    colour = np.full((120, 160, 3), WOOD, np.uint8)
    colour[10:40, 10:60], colour[80:90, 80:90] = PAPER if paper else WOOD, MUG
    colour = (colour * np.array(light)).astype(np.uint8)
    camera = Intrinsics(160, 120, 100, 100, 80, 60)
    return Frame(round(seconds * 1e9), "camera", colour, camera, None, None, "", colour, (160, 120), np.asarray)


@pytest.mark.parametrize("light", [(0.25, 0.25, 0.25), (0.7, 0.55, 0.35), (0.5, 0.65, 1.0)], ids=["dim", "lamp", "sky"])
def test_a_thing_keeps_its_colour_from_the_first_frame_of_another_light(light):
    balance = WhiteBalance()
    balance.apply(frame(0))
    lit = frame(0.1, light)
    balanced = balance.apply(lit)
    assert balanced.colour[85, 85] == pytest.approx(MUG, abs=10)
    assert balanced.original is lit.original


def test_a_right_picture_is_untouched_and_so_is_a_moment_of_bare_wood():
    balance = WhiteBalance()
    for number in range(30):
        given = frame(number / 10, paper=number < 5)
        assert balance.apply(given) is given


def test_a_black_picture_and_a_clock_that_jumps_back_do_no_harm():
    balance = WhiteBalance()
    assert not balance.apply(frame(9, (0, 0, 0))).colour.any()
    assert tuple(balance.apply(frame(1)).colour[85, 85]) == MUG
