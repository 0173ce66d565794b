"""One small recording of three balls on a table, and the means to rewrite it as other drivers would send it."""

import dataclasses
import fractions
import functools
import struct

import av
import cv2
import numpy as np
from rosbags import rosbag2
from scipy.spatial.transform import Rotation

from egomem_ros.geometry import Intrinsics, invert, transform
from egomem_ros.sensors.files.serialisation import typestore
from egomem_ros.sensors.messages import header_of

START_NS, MS = 1_700_000_000 * 10**9, 10**6
COLOUR, COLOUR_INFO = "/camera/color/image_raw", "/camera/color/camera_info"
DEPTH, DEPTH_INFO = "/camera/depth/image_raw", "/camera/depth/camera_info"
EYE = "camera_color_optical_frame"
CAMERA = Intrinsics(256, 192, 200.0, 202.0, 129.5, 94.0)
BALLS = np.array([[1.2, 0.3, 0.07], [1.35, -0.3, 0.07], [1.0, 0.0, 0.07]])  # red, green and blue
RADIUS = 0.07
_PATTERN = cv2.resize(np.random.default_rng(0).integers(70, 190, (64, 64), np.uint8), (1024, 1024))


def rigid(offset=(0, 0, 0), **degrees):
    pose = np.eye(4)
    pose[:3, 3] = offset
    for axis, angle in degrees.items():
        pose[:3, :3] = pose[:3, :3] @ Rotation.from_euler(axis, angle, degrees=True).as_matrix()
    return pose


OPTICAL = rigid(z=-90, x=-90)
MOUNT = rigid((0.1, 0, 0.5), y=25)  # the camera's body on the base
ODOM = rigid((0.4, -0.2, 0), z=20)  # in the map


def base_at(ms):
    """The base in the map. It sways, and turns at up to 35 degrees a second."""
    t = ms / 1000
    return rigid((0.1 * np.sin(1.5 * t), 0.25 * np.sin(2 * t), 0), z=-12 * np.sin(2 * t) + 5 * np.sin(7 * t))


def eye_at(ms):
    return base_at(ms) @ MOUNT @ OPTICAL


def rays_of(camera):
    columns, rows = np.meshgrid(np.arange(camera.width), np.arange(camera.height))
    return camera.unproject(columns, rows, np.ones(rows.shape))


def render(pose, rays):
    """Returns RGB, and depth along z."""
    eye, rays = pose[:3, 3].astype(np.float32), (rays @ pose[:3, :3].T).astype(np.float32)
    depth = np.minimum(-eye[2] / np.minimum(rays[..., 2], -1e-3), (2 - eye[0]) / np.maximum(rays[..., 0], 1e-3))
    x, y, z = np.moveaxis(eye + rays * depth[..., None], -1, 0)
    grey = cv2.remap(_PATTERN, (x + z) * 250, y * 250, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    colour, lengths = np.dstack([grey] * 3), np.einsum("ijk,ijk->ij", rays, rays)
    for channel, centre in enumerate(BALLS):
        towards = (centre - eye).astype(np.float32)
        along = rays @ towards / lengths
        inside = along**2 - (towards @ towards - RADIUS**2) / lengths
        hit = inside > 0
        depth[hit], colour[hit] = along[hit] - np.sqrt(inside[hit]), 30 + 200 * np.eye(3)[channel]
    return colour, depth.astype(np.float32)


@functools.cache
def view(ms, camera=CAMERA):
    return render(eye_at(ms), rays_of(camera))


def make(kind, *fields):
    return typestore().types[kind.replace("/", "/msg/")](*fields)


def header(ms, frame):
    return make("std_msgs/Header", make("builtin_interfaces/Time", *divmod(START_NS + round(ms * MS), 10**9)), frame)


def ms_of(message):
    stamp = header_of(message.transforms[0] if hasattr(message, "transforms") else message).stamp
    return (stamp.sec * 10**9 + stamp.nanosec - START_NS) // MS


def image(ms, pixels, encoding, frame=EYE, padding=0, height=None):
    rows = np.ascontiguousarray(pixels).reshape(len(pixels), -1).view(np.uint8)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=255)
    shape = height or len(pixels), pixels.shape[1]
    big = int(pixels.dtype.byteorder == ">")
    return make("sensor_msgs/Image", header(ms, frame), *shape, encoding, big, rows.shape[1], rows.ravel())


def compressed(ms, format_, data, frame=EYE):
    return make("sensor_msgs/CompressedImage", header(ms, frame), format_, np.frombuffer(data, np.uint8))


def file_of(pixels, suffix=".png"):
    return cv2.imencode(suffix, pixels)[1].tobytes()


def millimetres(depth):
    return np.rint(depth * 1000).astype(np.uint16)


def rvl(values):
    """Encodes as the paper describes it, a pixel at a time."""
    numbers, previous, pixels, at = [], 0, values.ravel().tolist(), 0
    while at < len(pixels):
        start = at
        while at < len(pixels) and pixels[at] == 0:
            at += 1
        middle = at
        while at < len(pixels) and pixels[at] != 0:
            at += 1
        numbers += [middle - start, at - middle]
        for pixel in pixels[middle:at]:
            numbers.append(2 * (pixel - previous) if pixel >= previous else 2 * (previous - pixel) - 1)
            previous = pixel
    digits = []
    for number in numbers:
        while number >= 8:
            number, low = divmod(number, 8)
            digits.append(f"{8 + low:x}")
        digits.append(f"{number:x}")
    words = ("".join(digits[at : at + 8]).ljust(8, "0") for at in range(0, len(digits), 8))
    return struct.pack("<II", *values.shape[::-1]) + b"".join(struct.pack("<I", int(word, 16)) for word in words)


def compressed_depth(ms, depth, encoding="16UC1", codec="png"):
    a = 100.0 * 101.0
    b = 1 - a / 10
    values = millimetres(depth) if encoding == "16UC1" else (a / depth + b).astype(np.uint16)
    body = rvl(values) if codec == "rvl" else file_of(values)
    return compressed(ms, f"{encoding}; compressedDepth {codec}".strip(), struct.pack("<iff", 0, a, b) + body)


def cloud(ms, depth, frame=EYE, rotation=None, step=1, kind="<f4"):
    """An organised cloud with padded points. `rotation` takes them from optical axes to the message's."""
    points = (rays_of(CAMERA) * depth[..., None])[::step, ::step] @ (np.eye(3) if rotation is None else rotation.T)
    padded, size = np.pad(points, ((0, 0), (0, 0), (0, 1))).astype(kind), np.dtype(kind).itemsize
    fields = [make("sensor_msgs/PointField", name, size * at, 6 + size // 4, 1) for at, name in enumerate("xyz")]
    layout = *points.shape[:2], fields, kind[0] == ">", 4 * size, 4 * size * points.shape[1]
    return make("sensor_msgs/PointCloud2", header(ms, frame), *layout, padded.view(np.uint8).ravel(), False)


def packets(stamps, encoder, kind, name=None, b_frames=0):
    """The clean images as video with a key frame every half second, in the order in which they are sent."""
    codec = av.CodecContext.create(encoder, "w")
    codec.width, codec.height, codec.time_base = CAMERA.width, CAMERA.height, fractions.Fraction(1, 10)
    codec.pix_fmt, codec.gop_size, codec.max_b_frames = "yuvj420p" if encoder == "mjpeg" else "yuv420p", 5, b_frames
    codec.options = {"preset": "ultrafast", "qp": "12", "x265-params": f"log-level=none:bframes={b_frames}"}
    frames = [av.VideoFrame.from_ndarray(view(ms)[0], "rgb24").reformat(format=codec.pix_fmt) for ms in stamps]
    for at, frame in enumerate(frames):
        frame.pts, frame.pict_type = at, av.video.frame.PictureType.NONE

    def message(packet):
        head, data, said = header(stamps[packet.pts], EYE), np.frombuffer(bytes(packet), np.uint8), name or encoder
        if kind == "FFMPEGPacket":
            fields = head, CAMERA.width, CAMERA.height, said, packet.pts, packet.is_keyframe, False, data
            return make("ffmpeg_image_transport_msgs/FFMPEGPacket", *fields)
        if kind == "CompressedVideo":
            return make("foxglove_msgs/CompressedVideo", head.stamp, EYE, data, said)
        return make("sensor_msgs/CompressedImage", head, said, data)

    return [message(packet) for frame in (*frames, None) for packet in codec.encode(frame)]


def info(ms, camera=CAMERA, frame=EYE, model="plumb_bob", d=(0,) * 5, rectified=None, binning=0, roi=(0, 0, 0, 0)):
    p = np.hstack([(rectified or camera).matrix, np.zeros((3, 1))])
    matrices = np.array(d, float), camera.matrix.ravel(), np.eye(3).ravel(), p.ravel()
    region = make("sensor_msgs/RegionOfInterest", *roi, False)
    size = camera.height, camera.width
    return make("sensor_msgs/CameraInfo", header(ms, frame), *size, model, *matrices, binning, binning, region)


def quaternion(pose):
    return make("geometry_msgs/Quaternion", *Rotation.from_matrix(pose[:3, :3]).as_quat())


def tf(ms, *links):
    def stamped(parent, child, pose):
        moved = make("geometry_msgs/Transform", make("geometry_msgs/Vector3", *pose[:3, 3]), quaternion(pose))
        return make("geometry_msgs/TransformStamped", header(ms, parent), child, moved)

    return make("tf2_msgs/TFMessage", [stamped(*link) for link in links])


def pose_message(ms, pose, frame="map", kind="PoseStamped"):
    plain = make("geometry_msgs/Pose", make("geometry_msgs/Point", *pose[:3, 3]), quaternion(pose))
    if kind == "PoseStamped":
        return make("geometry_msgs/PoseStamped", header(ms, frame), plain)
    uncertain = make("geometry_msgs/PoseWithCovariance", plain, np.zeros(36))
    if kind == "PoseWithCovarianceStamped":
        return make("geometry_msgs/PoseWithCovarianceStamped", header(ms, frame), uncertain)
    still = make("geometry_msgs/Twist", *[make("geometry_msgs/Vector3", 0.0, 0.0, 0.0)] * 2)
    twist = make("geometry_msgs/TwistWithCovariance", still, np.zeros(36))
    return make("nav_msgs/Odometry", header(ms, frame), "base_link", uncertain, twist)


def detections(ms, boxes, labels):
    def detection(box, label):
        centre = make("vision_msgs/Point2D", (box[0] + box[2]) / 2, (box[1] + box[3]) / 2)
        bbox = make(
            "vision_msgs/BoundingBox2D", make("vision_msgs/Pose2D", centre, 0.0), *np.subtract(box[2:], box[:2])
        )
        nowhere = pose_message(ms, np.eye(4), kind="Odometry").pose
        guesses = [make("vision_msgs/ObjectHypothesis", *guess) for guess in (("thing", 0.1), (label, 0.9))]
        results = [make("vision_msgs/ObjectHypothesisWithPose", guess, nowhere) for guess in guesses]
        return make("vision_msgs/Detection2D", header(ms, EYE), results, bbox, "")

    return make("vision_msgs/Detection2DArray", header(ms, EYE), list(map(detection, boxes, labels)))


def ball_masks(rgb):
    lead = rgb.astype(int) - np.median(rgb, axis=2, keepdims=True)
    return [lead[..., channel] > 90 for channel in range(3)]


def box_of(mask):
    x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return np.array([x, y, x + width, y + height], float)


def ball_positions(frame):
    """Returns the world position of each ball's visible side, by number, for those that are whole and have depth."""
    found = {}
    for ball, mask in enumerate(ball_masks(frame.colour)):
        box, size = box_of(mask), frame.colour.shape[1::-1]
        rows, columns = np.nonzero(mask & (frame.depth > 0))
        if len(rows) > max(10, mask.sum() / 2) and (box[:2] > 0).all() and (box[2:] < size).all():
            points = frame.intrinsics.unproject(columns, rows, frame.depth[rows, columns])
            found[ball] = np.median(transform(frame.pose, points), axis=0)
    return found


@dataclasses.dataclass(frozen=True)
class Take:
    """A recording: each topic's messages, and how many milliseconds after their stamps they arrive."""

    topics: dict
    delays: dict

    def but(self, topic, messages=None, delay=None):
        """Returns a copy with one topic added or rewritten. `messages` may be a function of each old stamp."""
        if callable(messages):
            messages = [messages(ms_of(old)) for old in self.topics[topic]]
        messages = self.topics[topic] if messages is None else [message for message in messages if message]
        return Take(self.topics | {topic: messages}, self.delays | ({} if delay is None else {topic: delay}))

    def without(self, *topics):
        return Take({name: messages for name, messages in self.topics.items() if name not in topics}, self.delays)

    def renamed(self, old, new):
        return self.but(new, self.topics[old]).without(old)

    def mounted(self, *links):
        return self.but("/tf_static", [tf(0, *links)])

    def with_depth(self, encode):
        return self.but(DEPTH, lambda ms: encode(ms, view(ms)[1]))

    def with_colour(self, encode):
        return self.but(COLOUR, lambda ms: encode(ms, view(ms)[0]))

    def filmed(self, shoot, frame=EYE, **calibration):
        """Returns the take through another camera: `shoot(ms)` gives its colour and depth."""
        shoot = functools.cache(shoot)
        take = self.but(COLOUR, lambda ms: image(ms, shoot(ms)[0], "rgb8", frame))
        take = take.but(DEPTH, lambda ms: image(ms, shoot(ms)[1], "32FC1", frame))
        for topic in (COLOUR_INFO, DEPTH_INFO):
            take = take.but(topic, lambda ms: info(ms, frame=frame, **calibration))
        return take

    def arrivals(self):
        """Returns (nanoseconds, topic, message), in order."""
        timed = [
            (START_NS + (ms_of(message) + self.delays.get(topic, 10)) * MS, topic, message)
            for topic, messages in self.topics.items()
            for message in messages
        ]
        return sorted(timed, key=lambda item: item[0])


@dataclasses.dataclass(frozen=True)
class Delivery:
    """Stands in for a take whose messages do not arrive in step with their stamps."""

    topics: dict
    timed: list

    def arrivals(self):
        return sorted(self.timed, key=lambda item: item[0])


STATIC = (("base_link", "camera_link", MOUNT), ("camera_link", EYE, OPTICAL))


def localised(ms, odom=ODOM):
    return tf(ms, ("map", "odom", odom), ("odom", "base_link", invert(ODOM) @ base_at(ms)))


def clean(seconds=1.5):
    """Images at 10 Hz, and TF at 33 Hz between their stamps."""
    stamps = range(0, int(seconds * 1000), 100)
    topics = {
        "/tf_static": [tf(0, *STATIC)],
        "/tf": [localised(ms) for ms in range(-97, stamps[-1] + 100, 30)],
        COLOUR: [image(ms, view(ms)[0], "rgb8") for ms in stamps],
        COLOUR_INFO: [info(ms) for ms in stamps],
        DEPTH: [image(ms, millimetres(view(ms)[1]), "16UC1") for ms in stamps],
        DEPTH_INFO: [info(ms) for ms in stamps],
    }
    return Take(topics, {"/tf": 40})


def write_bag(path, arrivals, storage="MCAP", compression=None):
    writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage])
    if compression:
        writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with writer:
        connections = {}
        for received_ns, topic, message in arrivals:
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=typestore())
            writer.write(connections[topic], received_ns, typestore().serialize_cdr(message, message.__msgtype__))
    return path
