"""Starts the nodes. Every setting is an argument: see `ros2 launch egomem_ros egomem.launch.py --show-args`."""

import sys

from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from egomem_ros.nodes.launching import arguments, plan
from launch import LaunchDescription


def node(parameters, **options):
    # Without a type, text is read as YAML, and a map_id of 007 would become 7.
    typed = {name: ParameterValue(value, value_type=type(value)) for name, value in parameters.items()}
    return Node(package="egomem_ros", parameters=[typed], **options)


def nodes(context):
    return [node(**options) for options in plan(context.launch_configurations, sys.argv)]


def generate_launch_description():
    declared = [DeclareLaunchArgument(name, default_value="", description=text) for name, text in arguments().items()]
    return LaunchDescription([*declared, OpaqueFunction(function=nodes)])
