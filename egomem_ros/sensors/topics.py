"""Chooses the inputs among the topics of a bag or of the live graph."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from egomem_ros.sensors import messages
from egomem_ros.sensors.errors import SensorError
from egomem_ros.sensors.settings import NO_TOPIC, SensorSettings

_COLOUR_TRANSPORTS = ("", "/compressed", "/ffmpeg", "/foxglove")  # the best first
_DEPTH_TRANSPORTS = ("", "/compressedDepth", "/compressed")
_DEPTH_FORMATS = ("16UC1", "32FC1", "64FC1")
_NOT_A_VIEW = {"debug", "annotated", "confidence", "conf", "disparity", "mask", "segmentation", "labels", "normals"}
_SECOND_BEST = {"ir", "infra", "infrared", "mono", "gray", "grey", "thermal", "preview"}
_NOT_A_POSE = {"goal", "initialpose", "target", "setpoint", "plan", "waypoint", "cmd"}
_NOT_A_CAMERA = {"lidar", "laser", "scan", "ouster", "velodyne", "livox", "map"}
_STAGES = {"image", "raw", "rect", "rectified", "color", "colour", "mono", "gray"}


class SeveralError(SensorError):
    def __init__(self, what: str, setting: str, names: Sequence[str]) -> None:
        super().__init__(f"there are several {what}; set {setting} to one of {_list(names)}")
        self.setting, self.names = setting, names


@dataclass(frozen=True)
class Topic:
    name: str
    type: str  # such as sensor_msgs/msg/Image
    encoding: str = ""  # of a topic of pictures, where a message has been seen


@dataclass(frozen=True)
class Inputs:
    """The topics in use. An empty name means that there is none."""

    colour: str
    colour_info: str
    depth: str = ""
    depth_info: str = ""
    poses: tuple[str, ...] = ()  # the candidates; one is used only if it stands alone
    paths: tuple[str, ...] = ()  # each is followed only where it matches the trajectory
    detections: str = ""
    tf: tuple[str, ...] = ("/tf",)
    tf_static: tuple[str, ...] = ("/tf_static",)
    unread_tf: tuple[str, ...] = ()  # the namespaces of other TF trees

    @property
    def roles(self) -> dict[str, str]:
        """Maps each topic to subscribe to, to what it is used for."""
        roles = {
            **dict.fromkeys(self.tf, "tf"),
            **dict.fromkeys(self.tf_static, "tf_static"),
            self.detections: "detections",
            **dict.fromkeys(self.paths, "path"),
            self.poses[0] if len(self.poses) == 1 else "": "pose",
            self.depth_info: "depth_info",
            self.depth: "depth",
            self.colour_info: "colour_info",
            self.colour: "colour",
        }
        return {name: role for name, role in reversed(roles.items()) if name}


def choose_inputs(topics: Iterable[Topic], settings: SensorSettings, namespace: str = "/") -> Inputs:
    """Returns the one sensible choice, or raises SensorError with the choices and the setting that picks one."""
    listing = _Listing(sorted(topics, key=lambda topic: topic.name), settings, namespace)
    depth = listing.given("depth_topic", messages.DEPTHS)
    colour = listing.given("colour_topic", messages.COLOURS) or listing.colour(besides=depth or "")
    depth = listing.depth(colour) if depth is None else depth
    depth_info = listing.given("depth_info_topic", [messages.CAMERA_INFO])
    depth_info = listing.info_beside(depth) if depth_info is None else depth_info
    colour_info = listing.given("colour_info_topic", [messages.CAMERA_INFO]) or listing.colour_info(colour, depth_info)
    pose, path = listing.given("pose_topic", messages.POSES), listing.given("path_topic", [messages.PATH])
    trees, unread_tf = tf_namespaces(listing.topics, settings, namespace, colour)
    return Inputs(
        colour=colour,
        colour_info=colour_info,
        depth=depth,
        depth_info=depth_info if depth and (depth_info != colour_info or depth == colour) else "",
        poses=listing.motion(messages.POSES) if pose is None else (pose,) if pose else (),
        paths=listing.paths() if path is None else (path,) if path else (),
        detections=listing.given("detections_topic", [messages.DETECTIONS]) or "",
        tf=tuple(f"{tree}/tf" for tree in trees),
        tf_static=tuple(f"{tree}/tf_static" for tree in trees),
        unread_tf=unread_tf,
    )


def tf_namespaces(
    topics: Iterable[Topic], settings: SensorSettings, namespace: str, colour: str
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Returns the namespaces whose TF topics are read together, the root's first, and those that are left out.

    Robots that share a graph keep their trees apart, in their namespaces, under the same frame names.
    """
    names = (topic.name for topic in topics if topic.type == messages.TF)
    found = sorted({_folder(name) for name in names if name.endswith(("/tf", "/tf_static"))} - {""})
    if settings.tf_namespace:
        return tuple(dict.fromkeys(("", f"/{settings.tf_namespace.strip('/')}".rstrip("/")))), ()
    own = [tree for tree in found if any(f"{name}/".startswith(f"{tree}/") for name in (namespace, colour))]
    return (("", *(own or found)), ()) if own or len(found) < 2 else (("",), tuple(found))


def cameras(topics: Sequence[Topic]) -> list[str]:
    """Returns the best topic of each camera that shows the scene, colour cameras first."""
    bundles = [topic.name for topic in topics if topic.type == messages.RGBD_IMAGE]
    return sorted(_best_of_each(_images(topics, depth=False) or bundles), key=_is_second_best)


def unidentified(topics: Sequence[Topic]) -> list[str]:
    """Returns the topics that pass for cameras only because no message has shown their encoding."""
    known = {_base(topic.name) for topic in topics if topic.encoding}
    return [name for name in cameras(topics) if _base(name) not in known]


def is_rectified(topic: str) -> bool:
    return bool(_words(topic) & {"rect", "rectified", "undistorted"})


class _Listing:
    def __init__(self, topics: Sequence[Topic], settings: SensorSettings, namespace: str) -> None:
        self.topics, self._settings, self._namespace = topics, settings, namespace.rstrip("/")

    def given(self, setting: str, types: Sequence[str]) -> str | None:
        """Returns the topic that a setting names, "" for `none`, and None when it is not set."""
        value = getattr(self._settings, setting)
        if value in ("", NO_TOPIC):
            return "" if value else None
        wanted = value if value.startswith("/") else f"{self._namespace}/{value}"
        present = self._names(types)
        transports = _DEPTH_TRANSPORTS if setting == "depth_topic" else _COLOUR_TRANSPORTS
        # Some RealSense models, such as the D405, call the same image image_rect_raw.
        for base in (wanted, wanted.replace("/image_raw", "/image_rect_raw")):
            if found := [base + transport for transport in transports if base + transport in present]:
                return found[0]
        kinds = " or ".join(kind.rpartition("/")[2] for kind in types)
        raise SensorError(f"{setting} is {wanted}, but there is no such {kinds} topic; there is {_list(present)}")

    def colour(self, besides: str) -> str:
        found = [name for name in cameras(self.topics) if _base(name) != _base(besides)]
        found = [name for name in found if name.startswith(f"{self._namespace}/")] or found
        if not found:
            raise SensorError(f"there is no colour image topic; there is {_list([t.name for t in self.topics])}")
        return _only([name for name in found if not _is_second_best(name)] or found, "cameras", "colour_topic")

    def depth(self, colour: str) -> str:
        if colour in self._names([messages.RGBD_IMAGE]):
            return colour
        found = _closest(_best_of_each(_images(self.topics, depth=True), depth=True) or self._clouds(colour), colour)
        aligned = [name for name in found if _words(name) & {"aligned", "registered"}]
        aligned = [name for name in aligned if not _words(name) & _SECOND_BEST]
        return _only(aligned or found, "depth images", "depth_topic") if found else ""

    def info_beside(self, image: str) -> str:
        if image in self._names([messages.RGBD_IMAGE, messages.CLOUD]):  # these carry their own calibration
            return "" if image in self._names([messages.CLOUD]) else image
        base = _base(image)
        beside = (
            *(f"{base}/camera_info", f"{base}_info", f"{base}_camera_info", f"{_folder(base)}/camera_info"),
            f"{base.removesuffix('/image/data')}/info/camera_info",  # RealSense Viewer's
        )
        return next((name for name in beside if image and name in self._names([messages.CAMERA_INFO])), "")

    def colour_info(self, colour: str, depth_info: str) -> str:
        if beside := self.info_beside(colour):
            return beside
        infos = self._names([messages.CAMERA_INFO])
        taken = {depth_info, *(self.info_beside(name) for name in self._names(messages.IMAGES))}
        if free := _closest([name for name in infos if name not in taken], colour):
            return _only(free, "CameraInfo topics", "colour_info_topic")
        raise SensorError(f"there is no CameraInfo beside {colour}; set colour_info_topic; there is {_list(infos)}")

    def motion(self, types: Sequence[str]) -> tuple[str, ...]:
        return tuple(name for name in self._names(types) if not _words(name) & _NOT_A_POSE)

    def paths(self) -> tuple[str, ...]:
        return tuple(name for name in self.motion([messages.PATH]) if "odom" not in _words(name))

    def _clouds(self, colour: str) -> list[str]:
        """Returns the clouds that may be a depth camera's."""
        camera = _folder(_folder(_base(colour))) or _folder(_base(colour))
        clouds = [t.name for t in self.topics if t.type == messages.CLOUD and t.encoding != messages.UNORGANISED]
        clouds = [name for name in clouds if not _words(name) & _NOT_A_CAMERA]
        return [name for name in clouds if name.startswith(f"{camera}/") or _names_depth(name)]

    def _names(self, types: Sequence[str]) -> list[str]:
        return [topic.name for topic in self.topics if topic.type in types]


def _images(topics: Iterable[Topic], depth: bool) -> list[str]:
    """Returns the depth or the colour topics. image_transport offers every image in every transport, usable or not."""
    types = messages.IMAGES if depth else (*messages.IMAGES, *messages.PACKETS)
    images = [topic for topic in topics if topic.type in types and not _words(topic.name) & _NOT_A_VIEW]
    images = [topic for topic in images if not topic.name.endswith("/zstd")]
    bases = {_base(topic.name) for topic in images}
    wanted = {base for base in bases if _is_depth(base, [t for t in images if _base(t.name) == base]) == depth}
    return [topic.name for topic in images if _base(topic.name) in wanted]


def _is_depth(base: str, transports: Sequence[Topic]) -> bool:
    if all(topic.name.endswith("/compressedDepth") for topic in transports):
        return True
    encoding = next((topic.encoding for topic in transports if topic.encoding), "")
    if _words(base.rpartition("/")[2]) & {"ir"} or base.split("/")[-2:-1] == ["ir"]:
        return False
    if encoding.startswith(_DEPTH_FORMATS):
        return True
    return _names_depth(base) and not re.match("rgb|bgr|mono8|jpe?g", encoding)  # those show depth to people


def _names_depth(name: str) -> bool:
    return "depth" in _words(re.sub("depth_?cam", "", name, flags=re.IGNORECASE))


def _is_second_best(name: str) -> bool:
    return bool(_words(name) & _SECOND_BEST) or _names_depth(name)


def _best_of_each(names: Sequence[str], depth: bool = False) -> list[str]:
    """Keeps one topic of those that are stages or transports of one image."""
    groups: dict[tuple[str, frozenset[str]], list[str]] = {}
    for name in names:
        folder, _, leaf = _base(name).rpartition("/")
        groups.setdefault((folder, frozenset(re.split("_", leaf)) - _STAGES), []).append(name)
    return [min(group, key=lambda name: _rank(name, depth)) for group in groups.values()]


def _rank(name: str, depth: bool) -> tuple[bool, bool, int]:
    leaf = _words(_base(name).rpartition("/")[2])
    grey = bool(leaf & {"mono", "gray"}) or leaf == {"image", "rect"}  # image_proc's image_rect is grey
    transport = name.removeprefix(_base(name))
    order = _DEPTH_TRANSPORTS if depth else _COLOUR_TRANSPORTS
    return grey, "color" not in leaf, (*order, transport).index(transport)


def _closest(names: Sequence[str], to: str) -> list[str]:
    """Returns the names that share the longest namespace with `to`, and then most words, such as a camera's name."""

    def shared(name: str) -> tuple[int, int]:
        pairs = list(zip(name.split("/"), to.split("/")))
        words = _words(_base(name)) & _words(_base(to)) - _STAGES - {"rgb", "camera"}
        return next((at for at, (a, b) in enumerate(pairs) if a != b), len(pairs)), len(words)

    return [name for name in names if shared(name) == max(map(shared, names))]


def _only(names: Sequence[str], what: str, setting: str) -> str:
    if len(names) > 1:
        raise SeveralError(what, setting, names)
    return names[0]


def _base(name: str) -> str:
    folder, _, leaf = name.rpartition("/")
    return folder if leaf and f"/{leaf}" in _COLOUR_TRANSPORTS + _DEPTH_TRANSPORTS else name


def _folder(name: str) -> str:
    return name.rpartition("/")[0]


def _words(name: str) -> set[str]:
    return set(re.findall("[a-z]+", name.lower()))


def _list(names: Sequence[str]) -> str:
    return ", ".join(names[:20]) + (f" and {len(names) - 20} more" if len(names) > 20 else "") or "none"
