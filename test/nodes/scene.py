"""The demo recording with a perfect detector's boxes added, so that tests of the nodes need not run discovery."""

import dataclasses
import json
from pathlib import Path

import numpy as np
from rclpy.serialization import serialize_message
from rosbags.rosbag2 import Writer
from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesisWithPose

from egomem_ros.geometry import invert, transform
from egomem_ros.nodes.messages import fields
from egomem_ros.sensors import messages
from egomem_ros.sensors.files.bags import Bag
from egomem_ros.sensors.files.serialisation import Record, typestore
from egomem_ros.sensors.recording import Recording
from egomem_ros.sensors.settings import SensorSettings
from egomem_ros.sensors.topics import choose_inputs

ROOT = Path(__file__).parents[2]
DEMO = ROOT / "demo"
TRUTH = json.loads((DEMO / "truth.json").read_text())
HALF_SIDE = 0.07  # metres


class Scene:
    def __init__(self):
        with Bag(DEMO / "bag") as bag:
            self.inputs = choose_inputs(bag.topics(), SensorSettings())
            records = list(bag.records(bag.channels))
        with Recording(DEMO / "bag") as frames:
            found = [(frame.stamp_ns, serialize_message(_detections(frame))) for frame in frames]
        records += [Record("/detections", messages.DETECTIONS, stamp_ns, data, False) for stamp_ns, data in found]
        self.records = sorted(records, key=lambda record: record.received_ns)
        self.start_ns = found[0][0]

    def cut(self, start=0.0, end=99.0, prefix="", without=()):
        """Returns the records of some seconds. All topics but TF's may be given a prefix."""
        return [
            dataclasses.replace(record, topic=record.topic if record.type == messages.TF else prefix + record.topic)
            for record in self.records
            if record.topic not in without
            and (
                record.topic == "/tf_static" or start - 0.05 <= (record.received_ns - self.start_ns) / 1e9 < end - 0.05
            )
        ]

    def write(self, path, records):
        with Writer(path, version=8) as writer:
            types = {record.topic: record.type for record in records}
            channels = {name: writer.add_connection(name, kind, typestore=typestore()) for name, kind in types.items()}
            for record in records:
                writer.write(channels[record.topic], record.received_ns, record.data)
        return path


def centres(stamp_ns):
    moved = {} if stamp_ns >= TRUTH["moved_ns"] else {TRUTH["query"]: TRUTH["first_position"]}
    return TRUTH["objects"] | moved


def _detections(frame):
    message = Detection2DArray(header=fields.header(frame.stamp_ns, frame.camera))
    camera = frame.intrinsics
    for name, centre in centres(frame.stamp_ns).items():
        point = transform(invert(frame.pose), np.array(centre))
        x, y = map(float, camera.project(point))
        half = HALF_SIDE * camera.fx / max(point[2], 0.1)
        if point[2] > 0.3 and half < x < camera.width - half and half < y < camera.height - half:
            detection = Detection2D(header=message.header, results=[ObjectHypothesisWithPose()])
            detection.results[0].hypothesis.class_id, detection.results[0].hypothesis.score = name, 0.9
            detection.bbox.center.position.x, detection.bbox.center.position.y = x, y
            detection.bbox.size_x = detection.bbox.size_y = float(2 * half)
            message.detections.append(detection)
    return message
