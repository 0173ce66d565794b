"""The choice of topics, in the graphs of real drivers."""

from pathlib import Path

import pytest

from egomem_ros.sensors import messages
from egomem_ros.sensors.errors import SensorError
from egomem_ros.sensors.settings import DEFAULTS, SensorSettings
from egomem_ros.sensors.topics import Topic, choose_inputs
from egomem_ros.settings import load_settings

CONFIG = Path(__file__).parents[2] / "config"


def offered(*images):
    """What image_transport advertises for each image."""
    topics = {Topic("/tf", messages.TF), Topic("/tf_static", messages.TF)}
    for name in images:
        topics |= {Topic(name, messages.IMAGE), Topic(f"{name.rpartition('/')[0]}/camera_info", messages.CAMERA_INFO)}
        topics |= {
            Topic(f"{name}/{way}", messages.COMPRESSED_IMAGE) for way in ("compressed", "compressedDepth", "zstd")
        }
    return topics


DRIVERS = {
    "realsense": offered(
        "/camera/camera/color/image_raw", "/camera/camera/depth/image_rect_raw", "/camera/camera/infra1/image_rect_raw"
    ),
    "zed": offered("/zed/zed_node/rgb/color/rect/image", "/zed/zed_node/depth/depth_registered"),
    "orbbec": offered("/camera/color/image_raw", "/camera/depth/image_raw", "/camera/left_ir/image_raw"),
    "oak_d": offered("/oak/rgb/image_raw", "/oak/rgb/image_rect", "/oak/stereo/image_raw"),
    "iphone": offered(*(f"/record3d/device_0/{name}/img" for name in ("rgb", "depth", "confidence"))),
    "hololens": offered("/camera/image_rect", "/hololens2/image_lt", "/hololens2/image_pv_remap")
    | {Topic("/hololens2/camerainfo_lt", messages.CAMERA_INFO)},
}


@pytest.mark.parametrize("device", DRIVERS)
def test_device_files_fit_their_drivers(device):
    settings = load_settings([CONFIG / f"{device}.yaml"]).sensors
    inputs = choose_inputs(DRIVERS[device], settings)
    assert (inputs.colour, inputs.depth) == (settings.colour_topic, settings.depth_topic)


@pytest.mark.parametrize("device", ["realsense", "zed", "orbbec"])
def test_common_drivers_need_no_file(device):
    settings = load_settings([CONFIG / f"{device}.yaml"]).sensors
    assert choose_inputs(DRIVERS[device], DEFAULTS) == choose_inputs(DRIVERS[device], settings)


@pytest.mark.parametrize(
    ("colour", "depth", "others"),
    [
        ("/c/color/image_raw", "/c/aligned_depth_to_color/image_raw", ["/c/depth/image_rect_raw"]),
        ("/c/rgb/image_rect_color", "/c/depth/image", ["/c/rgb/image_raw", "/c/rgb/image_mono", "/c/rgb/image_rect"]),
        ("/depth_camera/image_raw", "/depth_camera/depth/image_raw", ["/egomem/debug_image"]),
        ("/rgbd_camera/image", "/rgbd_camera/depth_image", []),
    ],
)
def test_stages_of_one_camera_are_no_choice(colour, depth, others):
    inputs = choose_inputs(offered(colour, depth, *others), DEFAULTS)
    assert (inputs.colour, inputs.depth) == (colour, depth)


def test_spots_hand_camera_finds_its_registered_depth():
    sides = ("hand", "frontleft", "back")
    spot = offered(
        *(f"/spot/{kind}/{side}/image" for kind in ("camera", "depth", "depth_registered") for side in sides)
    )
    inputs = choose_inputs(spot, SensorSettings(colour_topic="/spot/camera/hand/image"))
    assert (inputs.depth, inputs.depth_info) == tuple(
        f"/spot/depth_registered/hand/{x}" for x in ("image", "camera_info")
    )


def test_the_realsense_file_covers_the_d405():
    d405 = offered("/camera/camera/color/image_rect_raw", "/camera/camera/depth/image_rect_raw")
    assert choose_inputs(d405, load_settings([CONFIG / "realsense.yaml"]).sensors) == choose_inputs(d405, DEFAULTS)


@pytest.mark.parametrize(
    ("cloud", "encoding", "taken"),
    [("/c/points", "organised", True), ("/c/points", "unorganised", False), ("/ouster/points", "organised", False)],
)
def test_a_cloud_stands_in_for_depth_if_it_is_the_cameras(cloud, encoding, taken):
    clouds = {Topic(cloud, messages.CLOUD, encoding)}
    assert choose_inputs(offered("/c/color/image") | clouds, DEFAULTS).depth == cloud * taken
    assert choose_inputs(offered("/c/color/image", "/c/depth/image") | clouds, DEFAULTS).depth == "/c/depth/image"


def test_an_encoding_says_more_than_a_name():
    topics = [Topic("/oak/rgb/image", messages.IMAGE, "bgr8"), Topic("/oak/stereo/image", messages.IMAGE, "16UC1")]
    topics += [
        Topic("/oak/depth/coloured", messages.IMAGE, "rgb8"),
        Topic("/oak/rgb/camera_info", messages.CAMERA_INFO),
    ]
    inputs = choose_inputs(topics, DEFAULTS)
    assert (inputs.colour, inputs.depth) == ("/oak/rgb/image", "/oak/stereo/image")


TWO = offered(*(f"/{side}/{kind}/image_raw" for side in ("front", "rear") for kind in ("color", "depth")))


def test_several_cameras_are_listed():
    with pytest.raises(SensorError, match="set colour_topic to one of /front/color/image_raw, /rear/color/image_raw"):
        choose_inputs(TWO, DEFAULTS)


@pytest.mark.parametrize(
    ("settings", "namespace"),
    [({"colour_topic": "/rear/color/image_raw"}, "/"), ({"colour_topic": "color/image_raw"}, "/rear"), ({}, "/rear")],
)
def test_a_chosen_camera_brings_its_own_depth_and_tf(settings, namespace):
    trees = {Topic(f"/{side}/tf", messages.TF) for side in ("front", "rear")}
    inputs = choose_inputs(TWO | trees, SensorSettings(**settings), namespace)
    assert (inputs.depth, inputs.depth_info) == ("/rear/depth/image_raw", "/rear/depth/camera_info")
    assert inputs.tf == ("/tf", "/rear/tf")


def test_a_named_image_is_found_in_its_compressed_transport():
    bagged = {topic for topic in DRIVERS["orbbec"] if topic.type != messages.IMAGE}
    inputs = choose_inputs(bagged, load_settings([CONFIG / "orbbec.yaml"]).sensors)
    assert inputs.colour.endswith("/compressed") and inputs.depth.endswith("/compressedDepth")


def test_plans_and_odometry_paths_are_no_corrected_trajectory():
    paths = {Topic(name, messages.PATH) for name in ("/plan", "/local_plan", "/path_odom", "/pose_graph_path")}
    assert choose_inputs(DRIVERS["orbbec"] | paths, DEFAULTS).paths == ("/pose_graph_path",)
