"""The names and qualities of service that the nodes agree on. Names are relative, so they follow the namespace."""

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

PERCEPTS = "egomem/percepts"
UPDATES = "egomem/updates"
NOTICES = "egomem/notices"
CATCH_UP = "egomem/catch_up"
RECALL = "egomem/recall"

FLOOR_PLANS = "global_costmap/costmap", "map"  # the first is preferred

TRACKS = "egomem/tracks"
EVENTS = "egomem/events"
DETECTIONS_2D = "egomem/detections_2d"
DETECTIONS_3D = "egomem/detections_3d"
DEBUG_IMAGE = "egomem/debug_image"
MARKERS = "egomem/markers"

FIND = "find_object"
LIST = "list_objects"
HISTORY = "object_history"
CHANGES = "list_changes"
NAME = "name_object"
FORGET = "forget_object"
MERGE = "merge_objects"
PART = "part_object"
IGNORE = "ignore_object"
PICKED_UP = "picked_up"
PUT_DOWN = "put_down"
ENROL = "enrol_object"
NAME_AREA = "name_area"
AREAS = "list_areas"

LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)  # late subscribers get it too
# With ROS's depth of 10, DDS drops the requests and the answers of a crowd, and their callers wait for ever.
SERVICE = QoSProfile(depth=4096)
ANY_PUBLISHER = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)


def is_ours(topic: str) -> bool:
    return topic.rpartition("/")[0].endswith(("/egomem", f"/{PERCEPTS}", f"/{UPDATES}"))
