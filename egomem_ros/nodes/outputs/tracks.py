"""What the tracker shows to other nodes. Each message is built only while someone listens."""

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2D, Detection2DArray, Detection3D, Detection3DArray, ObjectHypothesisWithPose

from egomem_ros import msg
from egomem_ros.nodes.messages import fields
from egomem_ros.nodes.messages.fields import Message
from egomem_ros.nodes.messages.updates import event_message
from egomem_ros.nodes.transport import names
from egomem_ros.records import Sighting, TrackUpdate
from egomem_ros.sensors.images import decode_image
from egomem_ros.views.video import draw_tracks


class TrackOutputs:
    def __init__(self, node: Node) -> None:
        self._events = node.create_publisher(msg.Event, names.EVENTS, 200)
        self._debug_image = node.create_publisher(Image, names.DEBUG_IMAGE, 2)
        self._per_frame = {
            _tracks: node.create_publisher(msg.Tracks, names.TRACKS, 50),
            _detections_2d: node.create_publisher(Detection2DArray, names.DETECTIONS_2D, 10),
            _detections_3d: node.create_publisher(Detection3DArray, names.DETECTIONS_3D, 10),
        }

    def publish(self, update: TrackUpdate) -> None:
        for build, publisher in self._per_frame.items():
            if publisher.get_subscription_count():
                publisher.publish(build(update))
        if update.percept.picture and self._debug_image.get_subscription_count():
            self._debug_image.publish(_debug_image(update, update.percept.picture))
        for event in update.events if self._events.get_subscription_count() else ():
            self._events.publish(event_message(event, update.percept.world_frame))


def _tracks(update: TrackUpdate) -> Message:
    percept = update.percept
    tracks = [
        msg.Track(
            object_id=int(sighting.object_id),
            label=sighting.observation.label,
            score=float(sighting.observation.score),
            box=[round(float(edge), 1) for edge in sighting.observation.box],
            has_position=sighting.position is not None,
            position=fields.point(sighting.position),
            extent=fields.vector(sighting.extent),
            held=bool(sighting.observation.held),
        )
        for sighting in update.sightings
    ]
    return msg.Tracks(
        header=fields.header(percept.stamp_ns, percept.world_frame),
        camera=percept.camera,
        image_width=percept.image_size[0],
        image_height=percept.image_size[1],
        tracks=tracks,
    )


def _detections_2d(update: TrackUpdate) -> Message:
    message = Detection2DArray(header=fields.header(update.percept.stamp_ns, update.percept.camera))
    for sighting in update.sightings:
        detection = Detection2D(header=message.header, id=str(sighting.object_id), results=[_hypothesis(sighting)])
        x0, y0, x1, y1 = map(float, sighting.observation.box)
        box = detection.bbox
        box.center.position.x, box.center.position.y = (x0 + x1) / 2, (y0 + y1) / 2
        box.size_x, box.size_y = x1 - x0, y1 - y0
        message.detections.append(detection)
    return message


def _detections_3d(update: TrackUpdate) -> Message:
    message = Detection3DArray(header=fields.header(update.percept.stamp_ns, update.percept.world_frame))
    for sighting in update.sightings:
        if sighting.position is not None:
            detection = Detection3D(header=message.header, id=str(sighting.object_id), results=[_hypothesis(sighting)])
            detection.bbox.center.position = detection.results[0].pose.pose.position = fields.point(sighting.position)
            detection.bbox.size = fields.vector(sighting.extent)
            message.detections.append(detection)
    return message


def _debug_image(update: TrackUpdate, picture: bytes) -> Message:
    rgb = decode_image(picture)
    corners = np.array([[0, 1], [2, 1], [2, 3], [0, 3]])
    scale = rgb.shape[1] / update.percept.image_size[0]
    outlines = {item.observation.tracklet: np.array(item.observation.box)[corners] * scale for item in update.sightings}
    image = fields.image(draw_tracks(rgb, update, outlines))
    image.header = fields.header(update.percept.stamp_ns, update.percept.camera)
    return image


def _hypothesis(sighting: Sighting) -> Message:
    result = ObjectHypothesisWithPose()
    result.hypothesis.class_id = sighting.observation.label or "object"
    result.hypothesis.score = float(sighting.observation.score)
    return result
