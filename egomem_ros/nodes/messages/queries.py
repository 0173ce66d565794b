"""Questions and answers as the messages of the services, and back."""

from dataclasses import asdict

import numpy as np
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import PointCloud2, PointField

from egomem_ros import msg
from egomem_ros.geometry import level_pose, turn, yaw_of
from egomem_ros.nodes.messages import fields
from egomem_ros.nodes.messages.fields import Message, flat
from egomem_ros.nodes.messages.updates import event_message
from egomem_ros.queries import Area, Change, Code, GoalSource, Match, PastEvent, Query, Shape, UprightBox
from egomem_ros.records import SECOND_NS, EventKind, Status
from egomem_ros.sensors.cameras.decoding import decode_colour
from egomem_ros.sensors.errors import PhotoError, SensorError
from egomem_ros.sensors.images import PHOTO_SIDE, read_photo
from egomem_ros.srv import FindObject
from egomem_ros.store.errors import QueryError

_POINT = np.dtype([("xyz", "<f4", 3), ("bgra", "u1", 4)])
CODES = {code: getattr(FindObject.Response, code.name) for code in Code}


def find_request(query: Query) -> Message:
    """`near` is left without a frame, which stands for the world frame."""
    request = FindObject.Request(
        text=query.text or "",
        object_id=unsigned(query.object_id or 0, 64, "the id"),
        max_results=unsigned(query.max_results, 32, "max_results"),
        max_boxes=0,
        area=query.area or "",
        include_shape=query.include_shape,
        include_images=query.include_images,
    )
    if query.threshold is not None:
        if query.threshold < 0:  # the service would take it for none
            raise QueryError("the threshold must be from 0 to 1")
        request.threshold = float(query.threshold)
    if query.as_of_ns is not None:
        request.as_of = time_message(query.as_of_ns or 1)  # 0 would mean now
    if query.near is not None:
        if not query.radius > 0:
            raise QueryError("the radius must be more than 0")
        request.near.point, request.radius = fields.point(query.near), float(query.radius)
    if query.image is not None:
        try:  # a phone's photo is scaled down before it travels
            request.image = fields.image(read_photo(query.image) if isinstance(query.image, bytes) else query.image)
        except PhotoError as error:
            raise QueryError(str(error)) from None
    return request


def read_query(request: Message) -> Query:
    """`near` is still in the frame that the request names."""
    raw, file = request.image, request.compressed_image
    has_raw, has_file = bool(raw.data or raw.width or raw.encoding), bool(file.data or file.format)
    if has_raw and has_file:
        raise QueryError("give image or compressed_image, not both")
    try:
        image = decode_colour(raw, PHOTO_SIDE)[0] if has_raw else file.data.tobytes() if has_file else None
    except SensorError as error:
        raise QueryError(str(error)) from None
    near = fields.read_point(request.near.point)
    return Query(
        image=image,
        text=request.text or None,
        object_id=request.object_id or None,
        near=near if request.near.header.frame_id or request.radius or near.any() else None,
        radius=request.radius or Query.radius,
        as_of_ns=fields.read_time(request.as_of) or None,
        max_results=request.max_results,
        include_images=request.include_images,
        threshold=None if request.threshold < 0 else request.threshold,
        area=request.area or None,
        include_shape=request.include_shape,
    )


def match_message(match: Match, max_boxes: int = 0) -> Message:
    track = match.track[-max_boxes:]
    goal = PoseStamped(pose=fields.pose(match.goal))
    goal.header.frame_id = "" if match.goal is None else match.frame_id
    return msg.Match(
        object_id=int(match.object_id),
        name=match.name,
        label=match.label,
        score=round(float(match.score), 4),
        certainty=round(float(match.certainty), 4),
        status=match.status.value,
        map_number=int(match.map_number),
        map_id=match.map_id,
        in_current_map=match.in_current_map,
        frame_id=match.frame_id,
        has_position=match.position is not None,
        position=fields.point(match.position),
        extent=fields.vector(match.extent),
        last_seen=fields.time(match.last_seen_ns),
        first_seen=fields.time(match.first_seen_ns),
        in_hand=match.in_hand,
        picked_up=[] if match.picked_up_ns is None else [fields.time(match.picked_up_ns)],
        told=match.told,
        ignored=match.ignored,
        areas=list(match.areas),
        has_seen_from=match.seen_from is not None,
        seen_from=fields.pose(match.seen_from),
        goal=goal,
        other_goals=flat("d", np.round([each[:2, 3] for each in match.other_goals], 2)),
        goal_source=match.goal_source.value if match.goal_source else "",
        box=flat("d", np.r_[box.size, yaw_of(box.pose)].round(3) if (box := match.box) else ()),
        support_height=flat("d", () if match.support_height is None else [round(match.support_height, 3)]),
        shape=[_shape_message(match.shape, match.frame_id, match.last_seen_ns)] if match.shape else [],
        sentence=match.sentence,
        camera=match.camera,
        image_width=int(match.image_size[0]),
        image_height=int(match.image_size[1]),
        stamps_ns=flat("q", [stamp_ns for stamp_ns, _ in track]),
        boxes=flat("d", np.array([box for _, box in track], float).round(1)),
        jpeg=flat("B", match.picture or b""),
        jpeg_box=flat("d", match.picture_box or ()),
    )


def read_match(message: Message) -> Match:
    position, extent = fields.read_point(message.position), fields.read_point(message.extent)
    box = np.array(message.box)
    return Match(
        object_id=message.object_id,
        score=message.score,
        status=Status(message.status),
        name=message.name,
        label=message.label,
        frame_id=message.frame_id,
        position=position if message.has_position else None,
        extent=extent if extent.any() else None,
        first_seen_ns=fields.read_time(message.first_seen),
        last_seen_ns=fields.read_time(message.last_seen),
        seen_from=fields.read_pose(message.seen_from) if message.has_seen_from else None,
        goal=fields.read_pose(message.goal.pose) if message.goal.header.frame_id else None,
        camera=message.camera,
        image_size=(message.image_width, message.image_height),
        track=tuple(zip(message.stamps_ns, map(tuple, np.reshape(message.boxes, (-1, 4)).tolist()))),
        picture=message.jpeg.tobytes() or None,
        picture_box=tuple(message.jpeg_box) or None,
        map_number=message.map_number,
        map_id=message.map_id,
        in_current_map=message.in_current_map,
        certainty=message.certainty,
        in_hand=message.in_hand,
        picked_up_ns=next(map(fields.read_time, message.picked_up), None),
        told=message.told,
        ignored=message.ignored,
        areas=tuple(message.areas),
        other_goals=tuple(
            level_pose(np.r_[spot, message.goal.pose.position.z], position[:2] - spot)
            for spot in np.reshape(message.other_goals, (-1, 2))
        ),
        goal_source=GoalSource(message.goal_source) if message.goal_source else None,
        box=UprightBox(level_pose(position, turn(box[3])[:, 0]), box[:3]) if len(box) else None,
        support_height=next(iter(message.support_height), None),
        shape=next(map(_read_shape, message.shape), None),
        sentence=message.sentence,
    )


def _shape_message(shape: Shape, frame_id: str, stamp_ns: int) -> Message:
    """Colours are packed as PCL and RViz take them."""
    points = np.zeros(len(shape.surface), _POINT)
    points["xyz"], points["bgra"][:, :3] = shape.surface[:, :3], shape.surface[:, :2:-1].round()
    names = "x", "y", "z", "rgb"
    cloud = PointCloud2(
        header=fields.header(stamp_ns, frame_id),
        height=1,
        width=len(points),
        fields=[
            PointField(name=name, offset=4 * n, datatype=PointField.FLOAT32, count=1) for n, name in enumerate(names)
        ],
        point_step=_POINT.itemsize,
        row_step=points.nbytes,
        data=flat("B", points.tobytes()),
        is_dense=True,
    )
    return msg.Shape(crop=flat("B", shape.crop), mask=flat("B", shape.mask), surface=cloud)


def _read_shape(message: Message) -> Shape:
    points = np.frombuffer(message.surface.data, _POINT)
    return Shape(message.crop.tobytes(), message.mask.tobytes(), np.c_[points["xyz"], points["bgra"][:, 2::-1]])


def past_event_message(event: PastEvent) -> Message:
    message = event_message(event, event.frame_id)
    message.map_number, message.map_id, message.in_current_map = event.map_number, event.map_id, event.in_current_map
    message.name = event.name
    return message


def read_past_event(message: Message) -> PastEvent:
    return PastEvent(
        EventKind(message.kind),
        fields.read_time(message.header.stamp),
        message.object_id,
        fields.read_point(message.position) if message.has_position else None,
        message.merged_id,
        message.parted_id,
        name=message.name,
        frame_id=message.header.frame_id,
        map_number=message.map_number,
        map_id=message.map_id,
        in_current_map=message.in_current_map,
    )


def change_message(change: Change) -> Message:
    before, after = ([past_event_message(each)] if each else [] for each in (change.before, change.after))
    event = past_event_message(change.event)
    return msg.Change(event=event, name=change.name, label=change.label, before=before, after=after)


def read_change(message: Message) -> Change:
    before, after = (read_past_event(each[0]) if each else None for each in (message.before, message.after))
    return Change(read_past_event(message.event), message.name, message.label, before, after)


def area_message(area: Area) -> Message:
    return msg.Area(**asdict(area) | {"corners": flat("d", area.corners), "heights": flat("d", area.heights or ())})


def read_area(message: Message) -> Area:
    if len(message.corners) % 2 or len(message.heights) == 1:
        raise QueryError("an area needs an x and a y for each corner, and two heights or none")
    corners, heights = np.reshape(message.corners, (-1, 2)), tuple(message.heights) or None
    which_map = message.frame_id, message.map_number, message.map_id, message.in_current_map
    return Area(message.name, corners, heights, *which_map)


def time_message(stamp_ns: int) -> Message:
    unsigned(stamp_ns // SECOND_NS, 31, "the time")
    return fields.time(stamp_ns)


def unsigned(value: int, bits: int, what: str) -> int:
    """A message would wrap a number that does not fit, or raise, depending on the ROS release."""
    if not 0 <= value < 1 << bits:
        raise QueryError(f"{what} {value} is out of range")
    return int(value)
