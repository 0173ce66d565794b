"""The link between two nodes, over DDS within this process."""

import secrets
from contextlib import ExitStack

import pytest

from egomem_ros import msg
from egomem_ros.nodes.ros import ros, spinning
from egomem_ros.nodes.stage import Health, Stage
from egomem_ros.nodes.tools.local import Processes
from egomem_ros.nodes.transport import link
from egomem_ros.nodes.transport.link import Inbox, Outbox, Priority


class End(Stage):
    NAME, GROUPS = "end", ()

    def open(self):
        pass

    def health(self):
        return Health()


class Line(ExitStack):
    def __init__(self):
        super().__init__()
        self.topic, self.taken, self.refuse = f"line_{secrets.token_hex(4)}", [], lambda _: False
        self.wait_until = self.enter_context(Processes()).wait_until
        self.stage = End(self.enter_context(ros()), {})
        self.callback(self.stage.destroy_node)
        self.callback(self.stage.worker.shutdown)
        self.outbox = Outbox(self.stage, msg.Percept, self.topic)
        self.inbox = Inbox(self.stage, msg.Percept, self.topic, self.take)
        self.enter_context(spinning(self.stage))
        self.stage.start()

    def take(self, message):
        if self.refuse(message.stamp_ns):
            return False
        self.taken.append(message.stamp_ns)
        return True

    def put(self, numbers, priority=Priority.VITAL):
        for number in numbers:
            self.outbox.put(msg.Percept(stamp_ns=number), priority)

    def open(self, cursor=0):
        self.stage.worker.submit(self.inbox.open, {self.outbox.run_id: cursor}).result()

    def drain(self):
        self.wait_until(lambda: self.outbox.backlog == 0, "the backlog to clear")


@pytest.fixture
def line():
    with Line() as line:
        yield line


def test_a_late_receiver_gets_everything_once_and_in_order(line):
    line.put(range(400))
    line.open()
    line.drain()
    assert line.taken == list(range(400))


def test_what_is_not_taken_is_sent_again(line):
    missed = {3, 70}
    line.refuse = lambda number: number in missed and not missed.discard(number)
    line.open()
    line.put(range(100))
    line.drain()
    assert line.taken == list(range(100))


def test_a_restarted_receiver_carries_on_from_what_it_had_saved(line, monkeypatch):
    monkeypatch.setattr(link, "RETENTION", 1000)
    line.open()
    line.put(range(60))
    line.drain()
    del line.taken[45:]
    line.open(cursor=45)
    line.wait_until(lambda: len(line.taken) == 60, "the repeats")
    assert line.taken == list(range(60))
    assert line.outbox.breaks == 1


def test_a_receiver_that_is_too_far_behind_counts_its_loss_and_goes_on(line, monkeypatch):
    monkeypatch.setattr(link, "RETENTION", 0)
    line.open()
    line.put(range(20))
    line.wait_until(lambda: line.outbox._oldest == 21, "the messages to be let go")
    line.open(cursor=5)
    line.put([20])
    line.wait_until(lambda: line.inbox.lost == 15, "the loss to be counted")
    assert line.taken == list(range(21))


def test_a_long_outage_costs_the_least_important_messages(line):
    worths = [Priority.PASSING, Priority.TELLING, Priority.VITAL]
    count = link.BACKLOG * 3 // 2
    for number in range(count):
        line.put([number], worths[number % 3])
    line.open()
    line.drain()
    assert line.taken == [number for number in range(count) if number % 3]
    assert (line.outbox.dropped, line.outbox.breaks) == (count // 3, 0)


def test_a_message_that_cannot_be_taken_does_not_block_the_rest(line):
    line.refuse = lambda number: 1 / (number - 2) == 0
    line.open()
    line.put(range(5))
    line.drain()
    assert line.taken == [0, 1, 3, 4]
