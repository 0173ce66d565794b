"""Starts nodes, plays to them and asks them. Every wait is for a condition, so a busy machine only makes it slower."""

import secrets
from collections import Counter
from contextlib import ExitStack

import numpy as np
from lifecycle_msgs.srv import ChangeState, GetState
from nodes.scene import TRUTH

from egomem_ros.memory.finder import Finder
from egomem_ros.nodes.client import Client
from egomem_ros.nodes.ros import own_node, spinning
from egomem_ros.nodes.tools.local import Processes, executable, private_namespace, settle
from egomem_ros.nodes.tools.monitor import Monitor
from egomem_ros.nodes.tools.player import Player
from egomem_ros.replay import replay
from egomem_ros.settings import load_settings

DETECTED = {"discoverer": "topic", "detections_topic": "/detections", "drop_frames": False}


class Rig(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.namespace, self.memory = private_namespace(), folder / "memory.db"
        self.client = self.enter_context(Client(self.namespace, patience=120))
        self.node, self.monitor = self.client.node, Monitor(self.client.node)
        self.processes = self.enter_context(Processes())
        self.wait_until = self.processes.wait_until

    def launch(self, **arguments):
        self.processes.launch(**{"namespace": self.namespace, "memory": self.memory} | arguments)

    def command(self, name, *words):
        """Starts `egomem` in this namespace."""
        self.processes.start(name, ["env", f"ROS_NAMESPACE={self.namespace}", executable("egomem"), *words])

    def finish(self, name):
        """Returns the exit status and the output of a command."""
        return self.processes.running.pop(name).wait(600), self.processes.output(name)

    def player(self, records, stack=None):
        stack = self if stack is None else stack
        node = stack.enter_context(own_node(f"camera_{secrets.token_hex(2)}", self.namespace))
        stack.enter_context(spinning(node))
        return Player(node, {record.topic: record.type for record in records})

    def play(self, player, records, rate=5):
        player.wait_for_subscriber()
        player.play(records, rate)
        player.finish()

    def settle(self, *names):
        settle(self.processes, self.monitor, *names)

    def says(self, node, words):
        """Waits until a node's diagnostics hold some words, and returns its whole report."""
        self.wait_until(lambda: words in self.monitor[node].message, f"{node} to say {words!r}")
        return self.monitor[node]

    def collect(self, kind, topic, quality=1000):
        received = []
        subscription = self.node.create_subscription(kind, topic, received.append, quality)
        self.wait_until(lambda: self.node.count_publishers(subscription.topic_name), f"a publisher of {topic}")
        return received

    def change(self, node, transition):
        request = ChangeState.Request()
        request.transition.label = transition
        return self.client.call(ChangeState, f"{node}/change_state", request).success

    def state(self, node):
        return self.client.call(GetState, f"{node}/get_state", GetState.Request()).current_state.label


def replayed(bag, folder, **values):
    """Returns the objects that `egomem replay` remembers of a bag."""
    settings = load_settings(memory=folder / "replayed.db", **values)
    replay(bag, settings)
    return remembered(settings.memory.path)


def remembered(file):
    with Finder(load_settings(memory=file)) as finder:
        return finder.objects()


def assert_same_objects(found, expected):
    """The same ids, with the same status, within 3 cm."""
    found, expected = ({match.object_id: match for match in matches} for matches in (found, expected))
    assert expected
    assert found.keys() == expected.keys()
    for object_id, match in expected.items():
        assert found[object_id].status == match.status
        if match.position is None:
            assert found[object_id].position is None
        else:
            assert np.linalg.norm(found[object_id].position - match.position) < 0.03


def assert_each_object_once(matches):
    still = {name: place for name, place in TRUTH["objects"].items() if name != TRUTH["query"]}
    counts = Counter(match.label for match in matches)
    assert {name: counts[name] for name in still} == dict.fromkeys(still, 1)
    assert all(np.linalg.norm(match.position - still[match.label]) < 0.12 for match in matches if match.label in still)
