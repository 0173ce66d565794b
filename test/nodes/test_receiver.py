import queue
import threading

from std_msgs.msg import Int32

from egomem_ros.nodes.ros import own_node
from egomem_ros.nodes.tools.local import private_namespace
from egomem_ros.nodes.transport.names import LATCHED
from egomem_ros.nodes.transport.receiver import Receiver


def test_a_fault_costs_one_message_and_the_thread_ends_with_its_node():
    heard, before = queue.SimpleQueue(), set(threading.enumerate())
    with own_node("receiver", private_namespace()) as node:
        publisher = node.create_publisher(Int32, "numbers", LATCHED)
        Receiver(node, heard.put).subscribe(Int32, "numbers", lambda message: heard.put(6 // message.data), LATCHED)
        (thread,) = set(threading.enumerate()) - before
        publisher.publish(Int32(data=0))
        assert isinstance(heard.get(timeout=30), ZeroDivisionError)
        publisher.publish(Int32(data=2))
        assert heard.get(timeout=30) == 3
    thread.join(30)
    assert not thread.is_alive()


def test_one_can_subscribe_while_a_callback_waits():
    waiting, subscribed, outcome = threading.Event(), threading.Event(), queue.SimpleQueue()

    def wait(_):
        waiting.set()
        outcome.put(subscribed.wait(10))

    with own_node("receiver", private_namespace()) as node:
        node.create_publisher(Int32, "first", LATCHED).publish(Int32())
        (receiver := Receiver(node)).subscribe(Int32, "first", wait, LATCHED)
        assert waiting.wait(30)
        receiver.subscribe(Int32, "second", print, LATCHED)
        subscribed.set()
        assert outcome.get(timeout=30)
