#!/usr/bin/env python3
"""An example client: asks where a thing is, and prints the goal from which a robot would see it.

where_is_this.py photo.jpg                       asks with a photo
where_is_this.py --ros-args -r image:=/camera/color/image_raw -r camera_info:=/camera/color/camera_info
                                                 asks with whatever is held in front of a camera's centre
"""

import math
import sys

import cv2
import message_filters
import rclpy
from cv_bridge import CvBridge
from egomem_ros.srv import FindObject
from rclpy.qos import qos_profile_sensor_data
from rclpy.utilities import remove_ros_args
from sensor_msgs.msg import CameraInfo, Image
from tf_transformations import euler_from_quaternion


def camera_centre(node, bridge):
    """Returns the middle of the camera's next image: about 30 degrees around its optical axis."""
    pairs = []
    subscribers = [
        message_filters.Subscriber(node, kind, topic, qos_profile=qos_profile_sensor_data)
        for kind, topic in ((Image, "image"), (CameraInfo, "camera_info"))
    ]
    synchronizer = message_filters.ApproximateTimeSynchronizer(subscribers, queue_size=10, slop=0.05)
    synchronizer.registerCallback(lambda *pair: pairs.append(pair))
    while not pairs:
        rclpy.spin_once(node)
    image, info = pairs[0]
    x, y, half = round(info.k[2]), round(info.k[5]), round(info.k[0] * math.tan(math.radians(15)))
    return bridge.imgmsg_to_cv2(image, "bgr8")[max(y - half, 0) : y + half, max(x - half, 0) : x + half]


def main():
    rclpy.init()
    node, bridge = rclpy.create_node("where_is_this"), CvBridge()
    files = remove_ros_args(sys.argv)[1:]
    photo = cv2.imread(files[0]) if files else camera_centre(node, bridge)
    if photo is None:
        return f"cannot read {files[0]}"

    client = node.create_client(FindObject, "find_object")
    if not client.wait_for_service(30):
        return "there is no find_object service"
    future = client.call_async(FindObject.Request(compressed_image=bridge.cv2_to_compressed_imgmsg(photo)))
    rclpy.spin_until_future_complete(node, future)
    response = future.result()

    print(response.message)
    if response.matches and response.matches[0].goal.header.frame_id:
        goal = response.matches[0].goal  # a PoseStamped, as Nav2's navigate_to_pose takes it
        place, turn = goal.pose.position, goal.pose.orientation
        yaw = euler_from_quaternion([turn.x, turn.y, turn.z, turn.w])[2]
        print(f"go to ({place.x:.2f}, {place.y:.2f}) in {goal.header.frame_id}, facing {math.degrees(yaw):.0f} degrees")
    return 0 if response.code == FindObject.Response.FOUND else 1


if __name__ == "__main__":
    sys.exit(main())
