"""Our decoding, pairing and poses against ROS's own libraries, wherever those are installed."""

import numpy as np
import pytest
from sensors import rig
from sensors.checks import as_received, ms_of, streamed
from sensors.test_colour_inputs import FORMS
from sensors.test_properties import pairs, tiny_take

from egomem_ros.sensors.cameras.decoding import decode_colour, decode_depth
from egomem_ros.sensors.messages import stamp_of
from egomem_ros.sensors.poses.tree import NoTransformError, PoseTree, interpolate, matrix_of, sample_of

RGB, DEPTH = rig.view(0)


@pytest.fixture
def bridge():
    return pytest.importorskip("cv_bridge", exc_type=ImportError).CvBridge()


@pytest.mark.parametrize(
    "form", ["bgr8", "rgba8", "bgra8", "yuv422", "yuv422_yuy2", *(form for form in FORMS if form.startswith("bayer_"))]
)
def test_raw_colour_is_cv_bridges(bridge, form):
    message = as_received(FORMS[form](0, RGB))
    assert (decode_colour(message, 640)[0] == bridge.imgmsg_to_cv2(message, "rgb8")).all()


@pytest.mark.parametrize("format_", ["jpg", "png"])
def test_compressed_colour_is_cv_bridges(bridge, format_):
    message = bridge.cv2_to_compressed_imgmsg(RGB[..., ::-1].copy(), format_)
    assert (decode_colour(message, 640)[0] == bridge.compressed_imgmsg_to_cv2(message, "rgb8")).all()


@pytest.mark.parametrize(("values", "unit"), [(DEPTH, 1), (rig.millimetres(DEPTH), 0.001)])
def test_depth_is_cv_bridges(bridge, values, unit):
    encoding = "32FC1" if unit == 1 else "16UC1"
    message = as_received(rig.image(0, values, encoding))
    np.testing.assert_allclose(decode_depth(message), bridge.imgmsg_to_cv2(message) * unit, rtol=1e-6)


@pytest.mark.parametrize(("depth_ms", "offset_ms"), [(100, 0), (100, 20), (100, 80), (200, 10)])
def test_pairs_include_message_filters(depth_ms, offset_ms):
    message_filters = pytest.importorskip("message_filters")
    take = tiny_take(range(100, 2000, 100), range(offset_ms, 2100, depth_ms))
    filters, theirs = {rig.COLOUR: message_filters.SimpleFilter(), rig.DEPTH: message_filters.SimpleFilter()}, {}
    synchroniser = message_filters.ApproximateTimeSynchronizer(list(filters.values()), queue_size=10, slop=0.075)
    synchroniser.registerCallback(lambda colour, depth: theirs.update({rig.ms_of(colour): rig.ms_of(depth)}))
    for _, topic, message in take.arrivals():
        if topic in filters:
            filters[topic].signalMessage(as_received(message))
    frames, _ = streamed(take)
    assert len(theirs) >= 9 and {ms: depth for ms, depth in pairs(frames).items() if depth is not None} == theirs
    assert [ms_of(frame) for frame in frames] == list(range(100, 2000, 100))  # it drops images without depth; we do not


def test_lookups_are_tf2s():
    tf2_ros = pytest.importorskip("tf2_ros", exc_type=ImportError)
    from rclpy.time import Time

    take, ours, theirs = rig.clean(), PoseTree(), tf2_ros.Buffer()
    for topic, insert in (("/tf_static", theirs.set_transform_static), ("/tf", theirs.set_transform)):
        for message in map(as_received, take.topics[topic]):
            ours.add(message, static=topic == "/tf_static")
            for item in message.transforms:
                insert(item, "test")
    for target, source in (("map", rig.EYE), (rig.EYE, "odom"), ("camera_link", "base_link")):
        for stamp_ns in map(stamp_of, take.topics[rig.COLOUR]):
            found = theirs.lookup_transform(target, source, Time(nanoseconds=stamp_ns)).transform
            expected = matrix_of(sample_of(found.translation, found.rotation))
            assert ours.lookup(target, source, stamp_ns) == pytest.approx(expected, abs=1e-6)
    for stamp_ns in (rig.START_NS - 10**9, rig.START_NS + 2 * 10**9):
        assert not theirs.can_transform("map", rig.EYE, Time(nanoseconds=stamp_ns))
        with pytest.raises(NoTransformError):
            ours.lookup("map", rig.EYE, stamp_ns)


def test_quaternions_are_tf_transformations():
    transformations = pytest.importorskip("tf_transformations")
    rng = np.random.default_rng(0)
    for _ in range(50):
        a, b = (each / np.linalg.norm(each) for each in rng.normal(size=(2, 4)))
        share = rng.random()
        expected = transformations.quaternion_matrix(transformations.quaternion_slerp(a, b, share))
        assert matrix_of(interpolate((0, 0, 0, *a), (0, 0, 0, *b), share)) == pytest.approx(expected, abs=1e-9)
