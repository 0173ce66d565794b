"""The tracker and the memory under a crowd of callers, a full disk, a vanishing file and a stranger's descriptors."""

import dataclasses
import resource
import shutil
from collections import Counter

import pytest
from nodes.rig import Rig
from tracking.stage import Stage, blocks

from egomem_ros import msg, srv
from egomem_ros.nodes.errors import NodeError
from egomem_ros.nodes.memory_node import MAX_REQUESTS
from egomem_ros.nodes.messages.percepts import percept_message
from egomem_ros.nodes.transport import names
from egomem_ros.nodes.transport.link import new_run_id
from egomem_ros.queries import Query
from egomem_ros.store.backups import back_up

FOUND, UNAVAILABLE = srv.FindObject.Response.FOUND, srv.FindObject.Response.UNAVAILABLE
STAGES = "tracker_node", "memory_node"


class Tables:
    """Stands in for perception, and shows the nodes one table of three new things after another."""

    def __init__(self, rig):
        self.rig, self.stage, self.run_id, self.sent, self.count = rig, Stage([]), new_run_id(), 0, 0
        self.publisher = rig.node.create_publisher(msg.Percept, names.PERCEPTS, 1000)
        rig.wait_until(self.publisher.get_subscription_count, "the tracker")

    def show(self, frames=10, **fields):
        table, self.count = 3.0 * self.count, self.count + 1
        self.stage.things += blocks(3, table, first_kind=3 * self.count)
        shown = self.stage.shown(table)
        for frame in range(frames):
            message = percept_message(dataclasses.replace(self.stage.percept(table, shown, frame), **fields))
            self.sent += 1
            message.envelope = msg.Envelope(run_id=self.run_id, sequence=self.sent, oldest=self.sent)
            self.publisher.publish(message)
        return round(table)

    def wait_for(self, *tables):
        """Waits until the memory holds the things of these tables, and no others."""

        def held():
            try:
                return Counter(3 * round(match.position[0] / 3) for match in self.rig.client.objects())
            except NodeError:
                return None

        self.rig.wait_until(lambda: held() == dict.fromkeys(tables, 3), f"the tables at {tables}", 60)

    def wait_for_tracker(self, receipts):
        """Waits until the tracker has loaded the memory anew."""
        before = receipts[-1].receiver
        self.rig.wait_until(lambda: receipts[-1].receiver != before, "the tracker to load the memory")


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("trouble")) as rig:
        rig.launch(nodes="tracker,memory")
        rig.settle(*STAGES)
        yield Tables(rig)
        assert not any("Traceback" in rig.processes.output(name) for name in STAGES)


@pytest.fixture(scope="module")
def receipts(tables):
    heard = tables.rig.collect(msg.Receipt, f"{names.PERCEPTS}/receipts")
    return tables.rig.wait_until(lambda: heard, "a receipt")


@pytest.fixture
def first(tables, receipts):
    """Deletes the memory under the running nodes, and returns the one table that the new one holds."""
    tables.rig.memory.unlink()
    tables.wait_for_tracker(receipts)
    tables.wait_for(table := tables.show())
    tables.rig.wait_until(
        lambda: tables.rig.client.objects()[0].last_seen_ns == tables.stage.stamp_ns, "the last frame"
    )
    return table


def test_a_deleted_memory_is_told_of_and_begun_anew(tables, first):
    assert tables.rig.says("memory_node", "was deleted or moved while it was in use").number("faults") >= 1
    assert tables.rig.memory.exists()


def test_a_backup_put_in_place_under_the_nodes_is_carried_on_from(tables, first, receipts, tmp_path):
    rig = tables.rig
    back_up(rig.memory, tmp_path / "backup.db")
    tables.wait_for(first, second := tables.show())
    shutil.copy(tmp_path / "backup.db", rig.memory)
    rig.says("memory_node", "was overwritten")
    tables.wait_for(first, second)  # the tracker still holds what it has sent in the last seconds
    for _ in range(7):
        rig.monitor.reports.clear()
        rig.wait_until(lambda: rig.monitor["memory_node"].values, "a second to pass")
    (tmp_path / "backup.db").replace(rig.memory)
    tables.wait_for_tracker(receipts)
    tables.wait_for(first, tables.show())


def test_nothing_is_lost_while_the_disk_is_full(tables, first):
    rig, pid = tables.rig, tables.rig.processes.running["memory_node"].pid
    limits = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (20_000, limits[1]))
    later = [tables.show(frames=40) for _ in range(3)]
    rig.says("memory_node", "cannot use the memory")
    rig.wait_until(lambda: rig.monitor["tracker_node"].number("waiting") >= 120, "the tracker to keep it all")
    tables.wait_for(first)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, limits)
    tables.wait_for(first, *later)
    rig.wait_until(lambda: rig.monitor["tracker_node"].number("waiting") == 0, "the backlog to clear")
    found = [rig.client.find(Query(object_id=match.object_id)).matches[0] for match in rig.client.objects()]
    assert sorted(len(match.track) for match in found) == [10] * 3 + [40] * 9


def test_a_camera_with_other_weights_is_refused_before_the_tracker_compares_it(tables, first):
    events = tables.rig.collect(msg.Event, names.EVENTS)
    tables.show(described_by="re-identification weights 0badc0de")
    assert tables.rig.says("tracker_node", "0badc0de").number("faults") >= 1
    tables.wait_for(first, tables.show())
    assert sum(event.kind == "appeared" for event in events) <= 3


def test_each_of_200_clients_that_call_at_once_gets_an_answer(tables, first):
    rig, request = tables.rig, srv.FindObject.Request(object_id=1)
    clients = [rig.node.create_client(srv.FindObject, names.FIND) for _ in range(200)]
    for client in (clients[0], clients[-1]):  # a server cannot answer a client that it has not discovered
        rig.wait_until(client.service_is_ready, "the service")
        rig.wait_until(client.call_async(request).done, "a first answer")
    calls = [client.call_async(request) for client in clients]
    rig.wait_until(lambda: all(call.done() for call in calls), "all answers", 60)
    codes = Counter(call.result().code for call in calls)
    assert codes.keys() <= {FOUND, UNAVAILABLE} and codes[FOUND] >= MAX_REQUESTS
