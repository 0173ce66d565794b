"""What the three nodes share: a lifecycle, settings, diagnostics, and one worker thread for all slow work."""

import re
import time
import traceback
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeVar

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.context import Context
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.task import Future

from egomem_ros.errors import explain, is_expected
from egomem_ros.nodes.parameters import Flags, declare_settings, read_settings
from egomem_ros.nodes.transport.receiver import Receiver

SHOWN_FOR = 10.0  # seconds that an error stays on /diagnostics
GRACE = 3.0  # seconds that a warning must last before it is logged

Result = TypeVar("Result")


@dataclass(frozen=True)
class Health:
    warnings: Sequence[str] = ()
    values: dict[str, object] = field(default_factory=dict)


class RateMeter:
    """The rate of something, and how long it took, over the last few seconds. Any thread may call it."""

    SPAN = 5.0

    def __init__(self) -> None:
        self.count = 0
        self._recent: deque[tuple[float, float]] = deque(maxlen=1000)

    def add(self, started_at: float) -> None:
        now = time.monotonic()
        self.count += 1
        self._recent.append((now, now - started_at))

    def values(self, name: str) -> dict[str, object]:
        since = time.monotonic() - self.SPAN
        took = sorted(seconds for at, seconds in self._recent.copy() if at > since)
        return {
            name: self.count,
            f"{name} per second": round(len(took) / self.SPAN, 1),
            f"{name} latency p95 (ms)": round(1000 * took[int(0.95 * len(took))], 1) if took else 0,
        }


class Stage(LifecycleNode):
    """A node around one stage. `open`, `close` and all that is given to `submit` or `every` run on its worker."""

    NAME: ClassVar[str]
    GROUPS: ClassVar[tuple[str, ...]]  # of the settings that it uses
    PATIENCE: ClassVar[float]  # seconds that it waits to be drained; more for each later stage

    def __init__(self, context: Context, flags: Flags) -> None:
        super().__init__(self.NAME, context=context)
        self.settings = read_settings(self, flags)
        declare_settings(self, self.settings, ("nodes", *self.GROUPS))
        self.worker = ThreadPoolExecutor(1, self.NAME)
        self.opening = self.opened = self.active = False
        self.faults = 0
        self.failure = ""  # why it could not be configured
        self._errors: dict[str, float] = {}  # message -> when it last happened
        self._warned: dict[str, float] = {}  # message -> since when it holds; infinite once it is logged
        self._steady = Clock(clock_type=ClockType.STEADY_TIME)  # simulated time may stand still
        self.concurrent = ReentrantCallbackGroup()  # for services that wait for a result
        self.receiver = Receiver(self, self.complain)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.timer(1.0, self._diagnose)

    def open(self) -> None:
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError

    def health(self) -> Health:
        raise NotImplementedError

    def drained(self) -> bool:
        """Says whether stopping now would lose nothing. It is asked only once the node is to stop."""
        raise NotImplementedError

    def submit(self, work: Callable[..., object], *arguments: object) -> None:
        self.worker.submit(self.guarded, work, *arguments)

    async def result_of(self, work: Callable[[], Result], pool: ThreadPoolExecutor | None = None) -> Result:
        """Lets a service wait for the worker, or for another pool, while other callbacks go on."""
        done, executor = Future(), self.executor
        job = (pool or self.worker).submit(work)
        job.add_done_callback(lambda _: (done.set_result(None), executor.wake()))
        await done
        return job.result()

    def timer(self, seconds: float, callback: Callable[[], None]) -> None:
        self.create_timer(seconds, callback, clock=self._steady)

    def every(self, seconds: float, work: Callable[[], None]) -> None:
        self.timer(seconds, lambda: self.submit(work) if self.opened else None)

    def complain(self, error: BaseException, times: int = 1) -> str:
        """Logs an error unless it has just been logged, and returns its line. Only a fault of ours has a traceback."""
        expected, line, now = is_expected(error), explain(error), time.monotonic()
        self.faults += times
        recent = {text: at for text, at in self._errors.items() if now - at < SHOWN_FOR}
        if line not in recent and line != self.failure:
            self.get_logger().error(line if expected else "".join(traceback.format_exception(error)))
        self._errors = recent | {line: now}
        return line

    def start(self) -> bool:
        """Configures and activates the node; `failure` says why that did not work."""
        if not self.opened and self.trigger_configure() == TransitionCallbackReturn.SUCCESS:
            self.trigger_activate()
        return self.opened

    def drain(self) -> None:
        deadline = time.monotonic() + self.PATIENCE
        while self.opened and not self.drained() and time.monotonic() < deadline:
            time.sleep(0.02)
        self._release()

    def on_configure(self, state: LifecycleState) -> Any:
        self.opening = True
        error = self.worker.submit(self.open).exception()
        self.opening = False
        if error:
            self.failure = self.complain(error)
            return TransitionCallbackReturn.FAILURE
        self.opened, self.failure, self._errors = True, "", {}
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, state: LifecycleState) -> Any:
        self.active = True
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, state: LifecycleState) -> Any:
        self.active = False
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: LifecycleState) -> Any:
        self._release()
        return TransitionCallbackReturn.SUCCESS

    on_shutdown = on_cleanup

    def _release(self) -> None:
        was_open, self.opened, self.active = self.opened, False, False
        if was_open:
            self.worker.submit(self.guarded, self.close).result()

    def guarded(self, work: Callable[..., object], *arguments: object) -> None:
        try:
            work(*arguments)
        except Exception as error:
            self.complain(error)

    def _diagnose(self) -> None:
        health, now = self.health() if self.opened else Health(), time.monotonic()
        self._log_lasting(health.warnings if self.active else (), now)
        errors = [self.failure] if self.failure else [text for text, at in self._errors.items() if now - at < SHOWN_FOR]
        warnings = health.warnings if self.active else ["paused" if self.opened else "not configured yet"]
        status = DiagnosticStatus(
            level=DiagnosticStatus.ERROR if errors else DiagnosticStatus.WARN if warnings else DiagnosticStatus.OK,
            name=f"egomem: {self.get_namespace().rstrip('/')}/{self.get_name()}",
            message="; ".join(errors or warnings) or "running",
            hardware_id="egomem",
            values=[
                KeyValue(key=key, value=str(value)) for key, value in (health.values | {"faults": self.faults}).items()
            ],
        )
        report = DiagnosticArray(status=[status])
        report.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(report)

    def _log_lasting(self, warnings: Sequence[str], now: float) -> None:
        texts = {re.sub(r"\d+", "", text): text for text in warnings}  # a warning is the same while its figures change
        self._warned = {key: self._warned.get(key, now) for key in texts}
        for key, since in self._warned.items():
            if now - since >= GRACE:
                self.get_logger().warning(texts[key])
                self._warned[key] = float("inf")
