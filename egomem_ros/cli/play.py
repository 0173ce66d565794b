"""`egomem play`: publishes a bag on ROS topics."""

import argparse
import logging

from tqdm import tqdm

from egomem_ros.cli.ros_arguments import add_ros_arguments, needs_ros, ros_arguments
from egomem_ros.errors import EgomemError
from egomem_ros.sensors.files.bags import Bag
from egomem_ros.settings import expand_home


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bag", type=expand_home, help="an MCAP, sqlite3 or ROS 1 bag")
    parser.add_argument("--rate", type=float, default=1.0, help="times the recorded pace (default: 1)")
    parser.add_argument("--loop", action="store_true", help="start again at the end")
    parser.add_argument("--clock", action="store_true", help="publish /clock, for nodes with use_sim_time")
    parser.add_argument("--no-wait", action="store_true", help="start before anyone subscribes to an image")
    add_ros_arguments(parser)


def run(args: argparse.Namespace) -> None:
    if not args.rate > 0:
        raise EgomemError("--rate must be more than 0")
    with needs_ros():
        from egomem_ros.nodes.ros import own_node, spinning
        from egomem_ros.nodes.tools.player import bag_player

    with Bag(args.bag) as bag, own_node("egomem_play", arguments=ros_arguments(args)) as node, spinning(node):
        player = bag_player(node, bag, args.clock)
        if not args.no_wait:
            player.wait_for_subscriber()
        while True:
            total = sum(bag.counts[topic] for topic in player.topics)
            player.play(tqdm(bag.records(player.topics), total=total, unit=" messages", disable=None), args.rate)
            if not args.loop:
                break
        player.finish()
        for line in bag.damage:
            logging.warning("%s", line)
