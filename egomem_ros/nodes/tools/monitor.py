"""Reads what the nodes say of themselves on /diagnostics."""

from dataclasses import dataclass, field

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.node import Node

from egomem_ros.nodes.messages.fields import Message

ERROR = DiagnosticStatus.ERROR[0]


@dataclass(frozen=True)
class Report:
    level: int = -1  # as in DiagnosticStatus, once there is one
    message: str = ""
    values: dict[str, str] = field(default_factory=dict)

    def number(self, key: str) -> float:
        return float(self.values.get(key, "nan"))


class Monitor:
    """Its node must be spinning. It keeps the last report of each node in that node's namespace."""

    def __init__(self, node: Node) -> None:
        self._prefix = f"egomem: {node.get_namespace().rstrip('/')}/"
        self.reports: dict[str, Report] = {}
        node.create_subscription(DiagnosticArray, "/diagnostics", self._note, 20)

    def __getitem__(self, node_name: str) -> Report:
        return self.reports.get(node_name, Report())

    def _note(self, message: Message) -> None:
        for status in message.status:
            if status.name.startswith(self._prefix):
                report = Report(status.level[0], status.message, {item.key: item.value for item in status.values})
                self.reports[status.name.removeprefix(self._prefix)] = report
