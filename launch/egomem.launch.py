"""Starts the nodes. Every setting is an argument: see `ros2 launch egomem_ros egomem.launch.py --show-args`."""

from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node

from egomem_ros.nodes.launching import arguments, plan
from launch import LaunchDescription


def nodes(context):
    return [Node(package="egomem_ros", **options) for options in plan(context.launch_configurations)]


def generate_launch_description():
    declared = [DeclareLaunchArgument(name, default_value="", description=text) for name, text in arguments().items()]
    return LaunchDescription([*declared, OpaqueFunction(function=nodes)])
