"""The world must stay still as the camera moves. This holds the poses to that, from the start and from then on."""

import dataclasses
from collections import deque

import numpy as np

from egomem_ros.geometry import Array, shifts
from egomem_ros.records import SECOND_NS
from egomem_ros.sensors.agreement import diagnosis
from egomem_ros.sensors.agreement.diagnosis import Cure
from egomem_ros.sensors.agreement.flow import PosedImage
from egomem_ros.sensors.agreement.pairs import Pair
from egomem_ros.sensors.agreement.sampling import Sampler
from egomem_ros.sensors.cameras.upright import up_in
from egomem_ros.sensors.messages import nanoseconds
from egomem_ros.sensors.poses.epochs import Epochs
from egomem_ros.sensors.poses.tree import AXES, is_optical
from egomem_ros.sensors.settings import SensorSettings
from egomem_ros.sensors.status import InputLog
from egomem_ros.sensors.sync.capture import Capture

_WINDOW, _LATELY, _WINDOW_NS = 20, 8, 90 * SECOND_NS
_PAIRS_TO_VERIFY = 12
_FIRST_PAIRS = 50  # a delay that is found within so many was there from the start
_HARMLESS_SHIFT = 0.05  # metres
_BRIEF, _LASTING = 3, 8  # objections
_CALM_NS, _FORGOTTEN_NS = 3 * SECOND_NS // 2, 10 * SECOND_NS  # after the last objection, with and without agreement
_PATIENCE_NS, _PATIENCE_ONCE_VERIFIED_NS = 2 * SECOND_NS, 5 * SECOND_NS


class AgreementCheck:
    """Poses are given until the images object, withheld while that may pass, and disowned at a `fault`."""

    def __init__(self, settings: SensorSettings, log: InputLog, epochs: Epochs) -> None:
        self.axes = "optical" if settings.camera_axes == "auto" else settings.camera_axes
        self.delay_ns = nanoseconds(settings.image_delay)
        self.fault = ""
        self.verified = False
        self._log, self._epochs = log, epochs
        self._enabled = settings.check_agreement and not settings.fixed_camera
        self._knows_axes = settings.camera_axes != "auto"
        self._sampler = Sampler()
        self._pairs: deque[Pair] = deque(maxlen=_WINDOW)
        self._count = self._refined_at = 0  # of pairs: so far, and by when a measured delay is final
        self._scale_proofs = 0
        self._objections: list[Pair] = []  # since the poses came into doubt
        self._cure: Cure | None = None  # of the fault
        self._rejected_delay_ns: int | None = None

    def optical_pose(self, posed: PosedImage, capture: Capture, continuous: bool) -> Array | None:
        """Takes an image with the pose of the image's frame, and says whether it follows on from the last one."""
        if self._enabled:
            self._watch(posed, capture, continuous)
            if not self._has_axes(posed, capture) or self.fault or self._objections:
                return None
        pose: Array = posed.pose @ AXES[self.axes]
        return None if capture.delay_ns == self._rejected_delay_ns else pose

    def _watch(self, posed: PosedImage, capture: Capture, continuous: bool) -> None:
        ripened = self._ripen(capture, continuous)
        pair = self._sample(posed, capture)
        if not self._knows_axes and pair and (axes := diagnosis.find_axes(self._pairs)):
            self._adopt_axes(axes, capture.camera)
            pair = self._pairs[-1]
        if self._knows_axes:
            if pair or ripened:
                self._judge(pair, capture)
            self._follow_doubt(capture)

    def _ripen(self, capture: Capture, continuous: bool) -> bool:
        """Gives the pairs the odometry that came after them, and says whether any has now got enough."""
        while self._pairs and abs(capture.stamp_ns - self._pairs[0].stamps_ns[1]) > _WINDOW_NS:
            self._pairs.popleft()
        ripened = False
        for at, pair in reversed(list(enumerate(self._pairs))):
            if pair.is_ripe:
                break
            if not continuous or capture.odometry is None or capture.stamp_ns - pair.stamps_ns[1] > 2 * SECOND_NS:
                del self._pairs[at]
            elif (longer := dataclasses.replace(pair, odometry=capture.odometry)).is_ripe:
                self._pairs[at], ripened = longer, True
        if not continuous:
            self._sampler.interrupt()
        return ripened

    def _sample(self, posed: PosedImage, capture: Capture) -> Pair | None:
        unsettled = not self.verified or self._count < self._refined_at or bool(self._objections)
        urgent = unsettled or any(pair.is_off for pair in list(self._pairs)[-3:])
        found = self._sampler.add(capture.stamp_ns, posed, urgent)
        if not (found and capture.odometry) or capture.delay_ns != self.delay_ns:
            return None
        pair = Pair(*found, capture.odometry, self.axes, self.delay_ns)
        if not pair.is_telling:
            return None
        self._pairs.append(pair)
        self._count += 1
        self._scale_proofs += pair.proves_scale
        if pair.is_contradiction:
            self._sampler.refund()  # no pose is given meanwhile, so there is time to spare
        return pair

    def _has_axes(self, posed: PosedImage, capture: Capture) -> bool:
        _, down, forward = -up_in(posed.pose, capture.world_frame)
        self._knows_axes |= is_optical(capture.camera) or (self._count == 0 and (down > 0.3 or forward > 0.7))
        if self._knows_axes:
            self._log.clear("known axes")
        else:
            self._log.lack(
                "known axes",
                f"{capture.camera} is not upright as an optical frame, so positions wait until the camera moves; "
                "set camera_axes to optical, body or opengl",
            )
        return self._knows_axes

    def _adopt_axes(self, axes: str, camera: str) -> None:
        if axes != self.axes:
            self._log.remark("axes", f"{camera} moves as a frame with {axes} axes; set camera_axes:={axes}")
        self.axes, self._knows_axes = axes, True
        self._rebase()

    def _judge(self, newest: Pair | None, capture: Capture) -> None:
        # A pose that has stopped would pass for one that is ever more delayed.
        ripe = [pair for pair in self._pairs if pair.is_ripe and not (self.verified and pair.pose_stalls)]
        # A fault that began lately is outvoted by the pairs before it.
        cure = diagnosis.diagnose(ripe) or (diagnosis.diagnose(ripe[-_LATELY:]) if self.verified else None)
        if cure and cure.kind == "delay":
            self._correct_delay(int(cure.value.item()), capture)
            return
        if self._count < self._refined_at and (more_ns := diagnosis.refine_delay(ripe)):
            self._set_delay(self.delay_ns + more_ns)
            return
        # Wheels that slip for a moment look like a pose at another scale.
        may_pass = cure is not None and cure.kind == "scale" and self._scale_proofs >= _BRIEF
        if newest and (newest.is_contradiction or (may_pass and newest.is_off)):
            self._objections.append(newest)
            del self._objections[1:-_WINDOW]  # the first tells how long they have lasted
        elif newest and not newest.is_off and len(self._objections) < _BRIEF:
            self._objections = []
        if cure and (not may_pass or self._has_lasted()):
            self.fault, self._cure = diagnosis.describe(cure, capture.camera), cure
        elif self._has_lasted() and not self.fault:
            self.fault = diagnosis.describe_contradiction(self._objections[-_BRIEF:], capture.camera, capture.lead_ns)
        elif self.fault and self._is_refuted(ripe[-_PAIRS_TO_VERIFY:]):
            self.fault, self._cure, self._objections = "", None, []
        agreeing = sum(not pair.is_off for pair in ripe)
        self.verified |= agreeing >= max(_PAIRS_TO_VERIFY, len(ripe) * 0.7) and not self.fault
        self._warn_of_misfit(ripe, capture.camera)

    def _warn_of_misfit(self, pairs: list[Pair], camera: str) -> None:
        """Only a warning, as a camera that shakes on its mast looks the same."""
        if (
            len(pairs) >= _PAIRS_TO_VERIFY
            and (share := np.median([pair.misfit / pair.motion for pair in pairs])) > 0.25
        ):
            text = f"the pose of {camera} misses its image's motion by {share:.0%}; check its mount in TF and its lens"
            self._log.remark("misfit", text)
        else:
            self._log.retract("misfit")

    def _has_lasted(self) -> bool:
        """A stall is noticed at once, so it casts no doubt on poses that were verified before it."""
        if len(self._objections) < _LASTING or (self.verified and self._is_stall()):
            return False
        span_ns = self._objections[-1].stamps_ns[1] - self._objections[0].stamps_ns[0]
        return span_ns >= (_PATIENCE_ONCE_VERIFIED_NS if self.verified else _PATIENCE_NS)

    def _is_stall(self) -> bool:
        return bool(np.mean([pair.pose_stalls or pair.image_stalls for pair in self._objections]) > 0.7)

    def _is_refuted(self, pairs: list[Pair]) -> bool:
        if len(pairs) < _PAIRS_TO_VERIFY or any(pair.is_contradiction for pair in pairs):
            return False
        return self._cure is None or self._cure.evidence(pairs) < -diagnosis.CLEAR_EVIDENCE

    def _follow_doubt(self, capture: Capture) -> None:
        """Ends a doubt that has passed. The pose may have slipped meanwhile, so a new epoch begins."""
        last = self._objections[-1] if self._objections else None
        if last and not self.fault:
            agrees = bool(self._pairs) and not self._pairs[-1].is_off
            brief = len(self._objections) < _BRIEF
            if abs(capture.stamp_ns - last.stamps_ns[1]) < (_CALM_NS if agrees or brief else _FORGOTTEN_NS):
                text = diagnosis.describe_contradiction(self._objections[-_BRIEF:], capture.camera, capture.lead_ns)
                self._log.lack("agreement", text, blocking=len(self._objections) >= _LASTING)
                return
            if not brief:
                self._epochs.end(disown=not (self.verified or self._is_stall()))
            self._objections = []
        self._log.clear("agreement")

    def _correct_delay(self, more_ns: int, capture: Capture) -> None:
        delays_ns = self.delay_ns + np.array([0, more_ns])
        poses = [pair.odometry.at(pair.stamps_ns[0] - delays_ns) for pair in self._pairs]
        poses += [capture.odometry.at(capture.stamp_ns - max(0, -more_ns) - delays_ns)] if capture.odometry else []
        if max(shifts(right @ np.linalg.inv(given), given) for given, right in poses) >= _HARMLESS_SHIFT:
            self._epochs.end(disown=self._count <= _FIRST_PAIRS)
            self._rejected_delay_ns = self.delay_ns
        self._refined_at = self._count + _WINDOW
        were_off = [pair.is_off for pair in self._pairs]
        self._set_delay(self.delay_ns + more_ns)
        # Pairs from before the delay changed would call for the old one.
        self._pairs = deque((pair for pair, off in zip(self._pairs, were_off) if off or not pair.is_off), _WINDOW)
        if not any(pair.is_contradiction for pair in self._pairs if pair.is_ripe):
            self.fault, self._cure, self._objections = "", None, []
            self._log.retract("agreement")

    def _set_delay(self, delay_ns: int) -> None:
        self.delay_ns, seconds = delay_ns, delay_ns / SECOND_NS
        self._rejected_delay_ns = None if delay_ns == self._rejected_delay_ns else self._rejected_delay_ns
        self._rebase()
        self._log.remark(
            "delay",
            f"the images are stamped {abs(seconds):.2f} s {'late' if seconds > 0 else 'early'}, and that is corrected; "
            f"set image_delay:={seconds:.2f} to have it so from the start",
        )

    def _rebase(self) -> None:
        rebased = [dataclasses.replace(pair, axes=self.axes, delay_ns=self.delay_ns) for pair in self._pairs]
        self._pairs = deque(rebased, _WINDOW)
