"""Spaces out the answers to a crowd of callers.

DDS hands every answer of a service to all its clients, and each keeps only the last 10 unless it asks for more. In a
burst, the answers to others would push out a client's own before it has read it, and it would wait for ever.
"""

import time
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

from egomem_ros.nodes.stage import Stage

FEW = 6  # so many callers at once are answered without a pause
GAP_FOR_EACH, LEAST_GAP, MOST_GAP = 0.0004, 0.02, 0.06  # seconds; the more clients, the longer they take to read


class Pacer:
    def __init__(self, stage: Stage) -> None:
        self._stage, self._queue = stage, ThreadPoolExecutor(1, "answers")
        self._open = self._crowd = 0  # calls that have no answer yet, and the most since there were none

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """Goes around the body of a service's callback."""
        self._open += 1
        self._crowd = max(self._crowd, self._open)
        try:
            yield
            if self._crowd > FEW:
                gap = min(max(GAP_FOR_EACH * self._crowd, LEAST_GAP), MOST_GAP)
                await self._stage.result_of(lambda: time.sleep(gap), self._queue)
        finally:
            self._open -= 1
            self._crowd *= self._open > 0
