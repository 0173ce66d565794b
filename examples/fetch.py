#!/usr/bin/env python3
"""An example client: asks where a thing is, and has Nav2 drive to within reach of it.

fetch.py bring me the red mug
"""

import copy
import math
import sys
import time

import rclpy
from action_msgs.msg import GoalStatus
from egomem_ros.srv import FindObject
from nav2_msgs.action import NavigateToPose
from rclpy.action import ActionClient
from rclpy.utilities import remove_ros_args


def result_of(node, future):
    rclpy.spin_until_future_complete(node, future)
    return future.result()


def ask(node, client, text):
    while True:
        response = result_of(node, client.call_async(FindObject.Request(text=text)))
        if response.code != FindObject.Response.STILL_INDEXING:
            return response
        time.sleep(0.5)


def goals_of(match):
    """Yields the best goal, and then the others, for when Nav2 finds no way there."""
    yield match.goal
    for x, y in zip(match.other_goals[::2], match.other_goals[1::2]):
        goal, yaw = copy.deepcopy(match.goal), math.atan2(match.position.y - y, match.position.x - x)
        goal.pose.position.x, goal.pose.position.y = x, y
        goal.pose.orientation.z, goal.pose.orientation.w = math.sin(yaw / 2), math.cos(yaw / 2)
        yield goal


def drive(node, navigator, goal):
    handle = result_of(node, navigator.send_goal_async(NavigateToPose.Goal(pose=goal)))
    return handle.accepted and result_of(node, handle.get_result_async()).status == GoalStatus.STATUS_SUCCEEDED


def main():
    rclpy.init()
    node = rclpy.create_node("fetch")
    client = node.create_client(FindObject, "find_object")
    navigator = ActionClient(node, NavigateToPose, "navigate_to_pose")
    if not (client.wait_for_service(30) and navigator.wait_for_server(30)):
        return "find_object and navigate_to_pose must both be running"

    response = ask(node, client, " ".join(remove_ros_args(sys.argv)[1:]))
    if response.code != FindObject.Response.FOUND:
        return response.message
    match = response.matches[0]
    print(match.sentence)
    if match.status != match.PRESENT or match.in_hand or not match.goal.header.frame_id:
        return "there is no place to drive to"
    if not any(drive(node, navigator, goal) for goal in goals_of(match)):
        return "Nav2 reached none of the goals"
    print("arrived where it was seen from" if match.goal_source == match.FROM_VIEWPOINT else "arrived within reach")
    return 0


if __name__ == "__main__":
    sys.exit(main())
