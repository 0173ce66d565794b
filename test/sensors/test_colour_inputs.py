"""Colour images and calibrations as real drivers send them give the clean result, or a message."""

import dataclasses

import numpy as np
import pytest
from sensors import rig
from sensors.checks import assert_clean, both_ways, ms_of, replayed, streamed
from sensors.rig import CAMERA, COLOUR, COLOUR_INFO, DEPTH, DEPTH_INFO, clean, compressed, file_of, image, view

from egomem_ros.geometry import Intrinsics
from egomem_ros.sensors.errors import SensorError


def mosaic(rgb, pattern):
    bayer = np.empty(rgb.shape[:2], np.uint8)
    for at, letter in enumerate(pattern):
        bayer[at // 2 :: 2, at % 2 :: 2] = rgb[at // 2 :: 2, at % 2 :: 2, "rgb".index(letter)]
    return bayer


def yuv(rgb):
    """BT.601, in video range."""
    weights = np.array([[65.481, 128.553, 24.966], [-37.797, -74.203, 112.0], [112.0, -93.786, -18.214]])
    return np.moveaxis(np.rint(rgb / 255 @ weights.T + (16, 128, 128)).astype(np.uint8), -1, 0)


def packed(rgb, order):
    y, u, v = yuv(rgb)
    lumas, planes = iter((y[:, ::2], y[:, 1::2])), {"u": u[:, ::2], "v": v[:, ::2]}
    return np.dstack([planes[letter] if letter in planes else next(lumas) for letter in order]).reshape(*y.shape, 2)


def nv21(ms, rgb):
    y, u, v = yuv(rgb)
    chroma = np.dstack([v[::2, ::2], u[::2, ::2]]).reshape(-1, y.shape[1])
    return image(ms, np.vstack([y, chroma]), "nv21", padding=8, height=len(y))


def opaque(pixels):
    return np.dstack([pixels, np.full(pixels.shape[:2], 255, np.uint8)])


FORMS = {
    "bgr8": lambda ms, rgb: image(ms, rgb[..., ::-1], "bgr8"),
    "rgba8": lambda ms, rgb: image(ms, opaque(rgb), "rgba8"),
    "bgra8": lambda ms, rgb: image(ms, opaque(rgb[..., ::-1]), "bgra8"),
    "padded": lambda ms, rgb: image(ms, rgb, "rgb8", padding=5),
    "rgb16, big-endian": lambda ms, rgb: image(ms, (rgb * np.uint16(256)).astype(">u2"), "rgb16"),
    **{
        f"bayer_{pattern}8": lambda ms, rgb, pattern=pattern: image(ms, mosaic(rgb, pattern), f"bayer_{pattern}8")
        for pattern in ("rggb", "bggr", "gbrg", "grbg")
    },
    **{
        name: lambda ms, rgb, name=name, order=order: image(ms, packed(rgb, order), name)
        for name, order in {"yuv422": "uyvy", "uyvy": "uyvy", "yuv422_yuy2": "yuyv", "yuyv": "yuyv"}.items()
    },
    "nv21": nv21,
    "jpeg": lambda ms, rgb: compressed(ms, "jpeg", file_of(rgb[..., ::-1], ".jpg")),
    "jpeg by image_transport": lambda ms, rgb: compressed(
        ms, "rgb8; jpeg compressed bgr8", file_of(rgb[..., ::-1], ".jpg")
    ),
    "png stored as rgb": lambda ms, rgb: compressed(ms, "rgb8; png compressed rgb8", file_of(rgb)),
    "png with alpha": lambda ms, rgb: compressed(ms, "png", file_of(opaque(rgb[..., ::-1]))),
    "bayer png": lambda ms, rgb: compressed(ms, "bayer_grbg8; png compressed ", file_of(mosaic(rgb, "grbg"))),
}


@pytest.mark.parametrize("form", FORMS)
def test_encodings(form):
    frames = both_ways(clean(0.3).with_colour(FORMS[form]))
    assert_clean(frames, least=3)
    assert np.abs(frames[0].colour.astype(int) - view(0)[0]).mean() < 3


def test_grey():
    frames = both_ways(clean(0.3).with_colour(lambda ms, rgb: image(ms, rgb[..., 1], "mono8")))
    assert (frames[0].colour == view(0)[0][..., 1:2]).all()
    assert_clean([dataclasses.replace(frame, colour=view(ms_of(frame))[0]) for frame in frames], least=3)


@pytest.mark.parametrize(
    ("encode", "message"),
    [
        (lambda ms, rgb: image(ms, rgb, "yuv444"), "'yuv444' is not supported"),
        (lambda ms, rgb: compressed(ms, "webp", b"RIFF"), "'webp' are not supported"),
        (lambda ms, rgb: dataclasses.replace(image(ms, rgb, "rgb8"), width=10**4, height=10**4), "limit of 64 mega"),
        (lambda ms, rgb: compressed(ms, "jpeg", b"\xff\xd8\xff"), "damaged"),
    ],
)
def test_other_images_are_refused_by_name(encode, message):
    with pytest.raises(SensorError, match=message):
        replayed(clean(0.3).with_colour(encode).arrivals())


def test_a_short_buffer_is_dropped_and_counted(caplog):
    take = clean()
    take.topics[COLOUR][4].data = take.topics[COLOUR][4].data[:-1]
    assert_clean(both_ways(take), least=14)
    assert streamed(take)[1].dropped == {"damaged": 1} and "1 dropped" in caplog.text


SENSOR = CAMERA.resized(512, 384)
WIDE = Intrinsics(356, 252, CAMERA.fx, CAMERA.fy, CAMERA.cx + 70, CAMERA.cy + 20)
TALL = dataclasses.replace(CAMERA, height=256, cy=CAMERA.cy + 32)


@pytest.mark.parametrize(
    ("calibration", "settings"),
    [
        ({"camera": SENSOR, "binning": 2}, {}),
        ({"camera": SENSOR}, {}),
        ({"camera": WIDE, "roi": (70, 20, 192, 256)}, {}),
        ({"camera": WIDE.resized(712, 504), "roi": (140, 40, 384, 512), "binning": 2}, {}),
        ({"camera": CAMERA.resized(512, 192)}, {"image_fit": "stretched"}),
        ({"camera": TALL}, {"image_fit": "cropped"}),
    ],
    ids=["binned", "resized", "region", "binned region", "stretched", "cropped"],
)
def test_intrinsics_follow_the_image(calibration, settings):
    frames = both_ways(clean(0.3).filmed(view, **calibration), **settings)
    assert dataclasses.astuple(frames[0].intrinsics) == pytest.approx(dataclasses.astuple(CAMERA))
    assert_clean(frames, least=3)


@pytest.mark.parametrize(
    ("calibration", "message"),
    [
        ({"camera": Intrinsics(256, 192, 0, 0, 0, 0)}, "K is zero"),
        ({"camera": TALL}, "set image_fit"),
        ({"camera": dataclasses.replace(SENSOR, width=256, height=192)}, "was not scaled"),
        ({"model": "double_sphere", "d": (0.2, 0.5)}, "'double_sphere' is not supported"),
    ],
)
def test_a_useless_calibration_is_refused(calibration, message):
    with pytest.raises(SensorError, match=f"{COLOUR_INFO}.*{message}"):
        replayed(clean(0.3).filmed(view, **calibration).arrivals())


def test_camera_info_sent_once():
    take = clean(3).but(COLOUR_INFO, [rig.info(-60_000)]).but(DEPTH_INFO, [rig.info(200)])
    assert_clean(both_ways(take), least=30)


def lens_rays(model, d):
    """Inverts each lens model from its formula."""
    bent = rig.rays_of(CAMERA)
    radius = np.hypot(bent[..., 0], bent[..., 1])
    r = np.linspace(0, 1.6, 2000)
    if model == "equidistant":
        seen = np.arctan(r) * np.polyval([*d[::-1], 1], np.arctan(r) ** 2)
    else:
        k = (*d, 0, 0, 0)
        seen = r * np.polyval([k[4], k[1], k[0], 1], r**2) / np.polyval([k[7], k[6], k[5], 1], r**2)
    bent[..., :2] *= (np.interp(radius, seen, r) / np.maximum(radius, 1e-9))[..., None]
    return bent


LENSES = [
    ("plumb_bob", (-0.35, 0.15, 0, 0, 0)),
    ("rational_polynomial", (0.2, 0.05, 0, 0, 0, 0.7, 0, 0)),
    ("equidistant", (-0.05, 0.01, 0, 0)),
]


@pytest.mark.parametrize(("model", "d"), LENSES)
def test_lenses(model, d):
    rays = lens_rays(model, d)
    take = clean(0.8).filmed(lambda ms: rig.render(rig.eye_at(ms), rays), model=model, d=d)
    frames = both_ways(take)
    assert_clean(frames, least=8)
    assert np.abs(frames[0].colour.astype(int) - view(0)[0]).mean() < 2
    for upright, bent in zip(rig.ball_masks(frames[0].colour), rig.ball_masks(frames[0].original)):
        assert frames[0].to_original(rig.box_of(upright))[0] == pytest.approx(rig.box_of(bent), abs=2)


def test_distorted_depth_beside_rectified_colour():
    model, d = LENSES[0]
    rays = lens_rays(model, d)
    take = clean(0.5).but(DEPTH, lambda ms: image(ms, rig.render(rig.eye_at(ms), rays)[1], "32FC1"))
    assert_clean(both_ways(take.but(DEPTH_INFO, lambda ms: rig.info(ms, d=d))), least=5)


@pytest.mark.parametrize("by_name", [True, False])
def test_rectified_images_are_not_undistorted_again(by_name):
    raw = dataclasses.replace(CAMERA, fx=240, fy=240)
    take = clean(0.3).filmed(view, camera=raw, d=LENSES[0][1], rectified=CAMERA)
    if by_name:
        take = take.renamed(COLOUR, "/camera/color/image_rect_color").renamed(DEPTH, "/camera/depth/image_rect_raw")
    frames = both_ways(take, rectification="auto" if by_name else "rectified")
    assert_clean(frames, least=3)
    assert (frames[0].colour == view(0)[0]).all()


def rolled(turns):
    """The camera is rolled so that `turns` clockwise quarter turns bring its image upright."""
    camera = CAMERA
    for _ in range(turns):
        camera = Intrinsics(camera.height, camera.width, camera.fy, camera.fx, camera.cy, camera.width - 1 - camera.cx)
    take = clean(0.5).mounted(rig.STATIC[0], ("camera_link", rig.EYE, rig.OPTICAL @ rig.rigid(z=90 * turns)))
    return take.filmed(lambda ms: [np.rot90(pixels, turns) for pixels in view(ms)], camera=camera)


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_camera_on_its_side_is_turned_upright_with_its_detections(turns):
    def boxes_at(ms):
        return [rig.box_of(mask) for mask in rig.ball_masks(np.rot90(view(ms)[0], turns))]

    labels = ["red", "green", "blue"]
    take = rolled(turns).but("/found", [rig.detections(ms, boxes_at(ms), labels) for ms in (0, 200, 400)], delay=300)
    frames = both_ways(take, detections_topic="/found")
    assert_clean(frames, least=5)
    assert (frames[0].colour == view(0)[0]).all()
    assert [frame.detections is not None for frame in frames] == [True, False, True, False, True]
    upright = np.array([rig.box_of(mask) for mask in rig.ball_masks(frames[2].colour)])
    assert frames[2].to_original(upright) == pytest.approx(np.array(boxes_at(200)))
    assert [(found.label, found.score, found.box) for found in frames[2].detections] == [
        (label, 0.9, tuple(box)) for label, box in zip(labels, upright)
    ]


def test_image_rotation_overrides_gravity():
    frames = both_ways(rolled(1), image_rotation="0")
    assert frames[0].colour.shape == (256, 192, 3)
    assert_clean(frames, least=5)
