"""Soaks `egomem run` over DDS, on this machine alone, while `egomem play` loops a bag."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

import psutil

from egomem_ros.lab.soak.quarters import Peaks, Quarter, SoakError
from egomem_ros.nodes.client import Client
from egomem_ros.nodes.tools.listener import LiveSource
from egomem_ros.nodes.tools.local import Processes, keep_to_this_machine
from egomem_ros.sensors.files.bags import Bag

EGOMEM = sys.executable, "-m", "egomem_ros"
DIAGNOSTICS = "/diagnostics"


def soak(bag: Path, seconds: float, memory: Path, flags: Sequence[str]) -> Iterator[Quarter]:
    """`flags` go to `egomem run`. The clock starts with the first frame, so loading the models is not counted."""
    with Bag(bag):  # a bad bag is named before the models load
        keep_to_this_machine()
    with Processes() as processes, LiveSource() as listener, Client() as client:

        def reports(span: float) -> Iterator[dict[str, str]]:
            for _, message in listener.listen([DIAGNOSTICS], span):
                processes.wait_until(lambda: all(p.poll() is None for p in processes.running.values()), "the nodes", 0)
                for status in message.status:
                    values = {pair.key: pair.value for pair in status.values}
                    yield from [values] if int(values.get("frames", 0)) else []

        processes.start("run", [*EGOMEM, "run", *flags, "--memory", memory])
        processes.start("play", [*EGOMEM, "play", bag, "--loop"])
        processes.wait_until(lambda: DIAGNOSTICS in listener.topics(), "the nodes")
        last = processes.wait_until(lambda: [*reports(3)], "a first frame", 600)[-1]
        nodes = psutil.Process(processes.running["run"].pid)
        for _ in range(4):
            peaks, started, heard = Peaks(nodes, memory), sum(nodes.cpu_times()[:2]), [last]
            for report in reports(seconds / 4):
                heard.append(report)
                peaks.sample()
            frames, dropped = (int(heard[-1][key]) - int(last[key]) for key in ("frames", "dropped: overload"))
            if not frames:
                raise SoakError(f"no frame came for a whole quarter. The nodes said: {processes.output('run')}")
            cpu_ms, last = 1000 * (sum(nodes.cpu_times()[:2]) - started) / frames, heard[-1]
            latency = median(float(report["frames latency p95 (ms)"]) for report in heard)
            more = {"dropped": dropped, "latency_p95_ms": latency}
            yield Quarter(frames, peaks.ram_mb, cpu_ms, peaks.file_mb, len(client.objects()), more)
