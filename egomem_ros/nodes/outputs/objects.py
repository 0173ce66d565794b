"""What the memory shows to other nodes: events, and while someone listens, markers for RViz and TF frames."""

import time

import numpy as np
from geometry_msgs.msg import TransformStamped
from rclpy.node import Node
from std_msgs.msg import ColorRGBA, Header
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import Marker, MarkerArray

from egomem_ros import msg
from egomem_ros.geometry import Array
from egomem_ros.memory.finder import Finder
from egomem_ros.nodes.messages import fields
from egomem_ros.nodes.messages.fields import Message
from egomem_ros.nodes.messages.queries import past_event_message
from egomem_ros.nodes.transport import names
from egomem_ros.queries import Match, PastEvent
from egomem_ros.records import Status
from egomem_ros.sensors.poses.tree import Z_UP_IN_Y_UP, Z_UP_SUFFIX, matrix_of
from egomem_ros.views.video import id_colour
from egomem_ros.views.words import state

MAX_MARKED = 300  # objects, the last seen first
FOUND_FOR = 60.0  # seconds that a found object has a TF frame
_GREY = (150, 150, 150)


class ObjectOutputs:
    """`found`, `named` and `tell` may be called from any thread."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._markers = node.create_publisher(MarkerArray, names.MARKERS, 1)
        self._events = node.create_publisher(msg.Event, names.EVENTS, 200)
        self._tf = node.create_publisher(TFMessage, "/tf", 100)
        self._framed: dict[int, float] = {}  # object id -> until when it has a frame, unless it has a name

    def found(self, object_id: int) -> None:
        self._framed[object_id] = time.monotonic() + FOUND_FOR

    def named(self, object_id: int) -> None:
        self._framed.setdefault(object_id, 0)

    def tell(self, event: PastEvent) -> None:
        if event.name:
            self.named(event.object_id)
        self._events.publish(past_event_message(event))

    def publish(self, finder: Finder) -> None:
        if self._markers.get_subscription_count():
            placed = [match for match in finder.objects(limit=MAX_MARKED, goals=False) if match.position is not None]
            markers = [marker for match in placed for marker in _markers(match)]
            self._markers.publish(MarkerArray(markers=[Marker(action=Marker.DELETEALL), *markers]))
        if self._tf.get_subscription_count() and (transforms := self._transforms(finder)):
            self._tf.publish(TFMessage(transforms=transforms))

    def _transforms(self, finder: Finder) -> list[Message]:
        world, prefix = finder.world_frame(), f"{self._node.get_namespace()}/egomem".lstrip("/")
        links = {}
        if world.endswith(Z_UP_SUFFIX):
            links[world.removesuffix(Z_UP_SUFFIX), world] = matrix_of(Z_UP_IN_Y_UP)
        for object_id, until in list(self._framed.items()):
            match = finder.place_of(object_id)
            if match is None or not (match.name or time.monotonic() < until):
                del self._framed[object_id]
            elif match.position is not None and state(match) in ("present", "in a hand") and match.frame_id == world:
                links[world, f"{prefix}/object_{match.object_id}"] = matrix_of((*match.position, 0, 0, 0, 1))
        now = self._node.get_clock().now().nanoseconds
        return [_transform(fields.header(now, parent), child, pose) for (parent, child), pose in links.items()]


def _transform(header: Message, child: str, matrix: Array) -> Message:
    message, pose = TransformStamped(header=header, child_frame_id=child), fields.pose(matrix)
    message.transform.translation, message.transform.rotation = fields.vector(matrix[:3, 3]), pose.orientation
    return message


def _markers(match: Match) -> list[Message]:
    present = match.status == Status.PRESENT
    red, green, blue = (part / 255 for part in (id_colour(match.object_id) if present else _GREY))
    size = np.maximum(np.zeros(3) if match.extent is None else match.extent, 0.03)
    header = Header(frame_id=match.frame_id)  # with no stamp, RViz takes the newest transform
    box = Marker(header=header, ns="objects", id=match.object_id, type=Marker.CUBE, scale=fields.vector(size))
    box.pose.position = fields.point(match.position)
    box.color = ColorRGBA(r=red, g=green, b=blue, a=0.7 if present else 0.3)
    label = Marker(header=header, ns="labels", id=match.object_id, type=Marker.TEXT_VIEW_FACING)
    label.text = f"{match.name or match.object_id}" + ("" if present and not match.in_hand else f" ({state(match)})")
    label.pose.position = fields.point(match.position + np.array([0, 0, size[2] / 2 + 0.04]))
    label.scale.z, label.color = 0.05, ColorRGBA(r=1.0, g=1.0, b=1.0, a=1.0)
    return [box, label]
