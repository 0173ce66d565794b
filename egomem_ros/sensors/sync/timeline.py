"""The recent values of one stream, in the order of their stamps."""

import bisect
import itertools
from typing import Generic, TypeVar

from egomem_ros.records import SECOND_NS

Value = TypeVar("Value")

CLOCK_JUMP_NS = SECOND_NS // 2  # a stamp further back than this is a new clock, rather than a late message
_GAPS = 3  # from which the period is judged


class Timeline(Generic[Value]):
    def __init__(self, span_ns: int, capacity: int) -> None:
        self.stamps: list[int] = []
        self.values: list[Value] = []
        self._span_ns = span_ns
        self._capacity = capacity

    def add(self, stamp_ns: int, value: Value) -> None:
        if self.stamps and stamp_ns < self.stamps[-1] - CLOCK_JUMP_NS:
            self._drop(len(self.stamps))
        at = bisect.bisect_left(self.stamps, stamp_ns)
        end = at + (self.stamps[at : at + 1] == [stamp_ns])
        self.stamps[at:end], self.values[at:end] = [stamp_ns], [value]
        self.drop_before(self.stamps[-1] - self._span_ns)
        self._drop(len(self.stamps) - self._capacity)

    def drop_before(self, stamp_ns: int) -> None:
        self._drop(bisect.bisect_left(self.stamps, stamp_ns) - _GAPS - 1)

    def rewind(self, old_ns: int, new_ns: int) -> None:
        """Follows a clock that has jumped back, unless this stream has already jumped with it."""
        if self.stamps and self.stamps[-1] > (old_ns + new_ns) // 2:
            self._drop(len(self.stamps))

    def period_ns(self, at: int) -> int:
        """Returns the stream's period as it was known at entry `at`: the least recent gap, as messages get lost."""
        recent = self.stamps[max(0, at - _GAPS) : at + 1]
        return min((later - earlier for earlier, later in itertools.pairwise(recent)), default=0)

    def nearest(self, stamp_ns: int, window_ns: int, regular: bool = True) -> tuple[Value | None, bool]:
        """Returns the value nearest to a stamp within a window, and whether later messages could not change that.

        Entries are judged in order, each by what came before it, so the answer is the same however many have arrived.
        Of a `regular` stream, a message is not waited for if its period puts it too far away.
        """
        best, best_gap = None, window_ns + 1
        # An entry before the window may have settled that nothing comes in it.
        first = max(0, bisect.bisect_left(self.stamps, stamp_ns - window_ns - CLOCK_JUMP_NS) - 1)
        for at in range(first, len(self.stamps)):
            behind = stamp_ns - self.stamps[at]
            if abs(behind) < best_gap:
                best, best_gap = self.values[at], abs(behind)
            if at == 0 and -behind > CLOCK_JUMP_NS:  # perhaps a straggler from before a jump of the clock
                break
            if behind <= 0 or (regular and 0.9 * self.period_ns(at) - behind >= best_gap):
                return best, True
        return best, False

    def _drop(self, count: int) -> None:
        if count > 0:
            del self.stamps[:count], self.values[:count]
