"""`egomem run`: the three nodes in one process."""

import argparse

from egomem_ros.cli.options import add_settings, given_settings
from egomem_ros.cli.ros_arguments import add_ros_arguments, needs_ros, ros_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings(parser)
    add_ros_arguments(parser)


def run(args: argparse.Namespace) -> None:
    with needs_ros():
        from egomem_ros.nodes.memory_node import MemoryNode
        from egomem_ros.nodes.perception_node import PerceptionNode
        from egomem_ros.nodes.process import run_all
        from egomem_ros.nodes.ros import shell_namespace
        from egomem_ros.nodes.tracker_node import TrackerNode

    flags = given_settings(args) | ({"config": args.config} if args.config else {})
    namespace = "--ros-args", "-r", f"__ns:={shell_namespace()}"  # last, as the first rule that matches holds
    run_all([PerceptionNode, TrackerNode, MemoryNode], flags, [*ros_arguments(args), *namespace])
