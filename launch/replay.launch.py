"""Plays a bag to the nodes, at a pace at which no frame is dropped. The nodes stay up for queries."""

from launch.actions import (
    DeclareLaunchArgument,
    IncludeLaunchDescription,
    LogInfo,
    OpaqueFunction,
    SetLaunchConfiguration,
    Shutdown,
)
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration, ThisLaunchFileDir
from launch_ros.actions import Node

from egomem_ros.nodes.launching import replay_memory
from launch import LaunchDescription


def stop_on_failure(event, _):
    return [Shutdown(reason="the bag cannot be played")] if event.returncode == 1 else []


def choose_memory(context):
    memory = replay_memory(context.launch_configurations)
    return [SetLaunchConfiguration("memory", memory), LogInfo(msg=f"the memory is {memory}")]


def generate_launch_description():
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="An MCAP, sqlite3 or ROS 1 bag."),
            DeclareLaunchArgument("rate", default_value="1", description="Times the recorded pace."),
            DeclareLaunchArgument("drop_frames", default_value="false"),
            DeclareLaunchArgument("use_sim_time", default_value="true"),
            OpaqueFunction(function=choose_memory),
            IncludeLaunchDescription(PythonLaunchDescriptionSource([ThisLaunchFileDir(), "/egomem.launch.py"])),
            Node(
                package="egomem_ros",
                executable="egomem",
                namespace=LaunchConfiguration("namespace"),
                arguments=["play", LaunchConfiguration("bag"), "--clock", "--rate", LaunchConfiguration("rate")],
                output="screen",
                on_exit=stop_on_failure,
            ),
        ]
    )
