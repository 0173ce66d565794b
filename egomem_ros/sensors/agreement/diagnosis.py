"""Tries every cure on the recent pairs, and puts the one that explains them into words."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.records import SECOND_NS
from egomem_ros.sensors.agreement.pairs import CANDIDATES, Pair

_MIN_OFF_PAIRS, _MANY_PAIRS = 4, 16
# Evidence is summed over pairs. On real recordings with sound inputs, 20 pairs gave no cure as much as 4.
CLEAR_EVIDENCE, _CLEAR_LEAD, _SOME_EVIDENCE = 5.0, 2.5, 1.0
_HARMLESS = {"focal length": math.log(1.1), "scale": math.log(1.2)}
_HARMLESS_DELAY_NS = SECOND_NS // 50
_AXES_FAULTS = {
    "optical": "has optical axes",
    "body": "has body axes, not optical ones",
    "opengl": "has opengl axes, not optical ones",
    "upside_down": "is upside down against its images",
    "rolled_left": "is on its side against its images",
    "rolled_right": "is on its side against its images",
}


@dataclass(frozen=True)
class Cure:
    kind: str
    index: int  # among that kind's CANDIDATES

    @property
    def value(self) -> np.generic:
        value: np.generic = CANDIDATES[self.kind][self.index]
        return value

    def misfits(self, pairs: Sequence[Pair]) -> Array:
        return np.array([pair.misfits[self.kind][self.index] for pair in pairs])

    def evidence(self, pairs: Sequence[Pair]) -> float:
        return float(sum(pair.evidence[self.kind][self.index] for pair in pairs))


def diagnose(pairs: Sequence[Pair]) -> Cure | None:
    """Returns the cure that explains the pairs much better than the inputs as they are, and than any other cure.

    Turning shows nothing of scale, and steady motion nothing of a delay, so there may be none until the motion varies.
    """
    off = [pair for pair in pairs if pair.is_off]
    if len(off) < _MIN_OFF_PAIRS:
        return None
    rivals = {kind: Cure(kind, int(_evidence(pairs, kind).argmax())) for kind in CANDIDATES if kind != "axes"}
    best, second, *_ = sorted([*rivals.values(), *_all_axes()], key=lambda cure: -cure.evidence(pairs))
    leads, many = best.evidence(pairs) - second.evidence(pairs) >= _CLEAR_LEAD, len(pairs) >= _MANY_PAIRS
    if _matters(best, pairs) and np.median(best.misfits(off) / [pair.misfit for pair in off]) < 0.5:
        if best.kind in ("axes", "mirror", "delay") and not (leads and _explains(best, off)):
            return None
        fits = np.mean(best.misfits(off) < [1.5 * pair.tolerance for pair in off]) >= 0.7
        if (leads and fits) or best.kind in ("axes", "mirror") or (many and (leads or second.kind != "delay")):
            return best
    # With two faults at once no cure fits. Correcting the delay costs the user nothing, and bares the other.
    return rivals["delay"] if many and _matters(rivals["delay"], pairs) and _explains(rivals["delay"], off) else None


def refine_delay(pairs: Sequence[Pair]) -> int:
    """Returns the few nanoseconds more that fit best, as a delay is first measured on little motion."""
    if not pairs or np.mean([pair.is_off for pair in pairs]) > 0.5:
        return 0
    gains = np.where(np.abs(CANDIDATES["delay"]) <= 2 * _HARMLESS_DELAY_NS, _evidence(pairs, "delay"), 0)
    return int(CANDIDATES["delay"][gains.argmax()]) if gains.max() > _SOME_EVIDENCE else 0


def find_axes(pairs: Sequence[Pair]) -> str | None:
    """Settles axes that nothing else vouches for, which takes less evidence than to overturn trusted ones."""
    if len(pairs) < 2:
        return None
    best, second, *_ = sorted(_all_axes(), key=lambda cure: -cure.evidence(pairs))
    leads = best.evidence(pairs) - second.evidence(pairs) >= _CLEAR_LEAD
    return str(best.value) if leads and _explains(best, pairs) else None


def describe(cure: Cure, camera: str) -> str:
    """Takes any cure but a delay."""
    if cure.kind == "axes":
        return (
            f"the world does not stay still as the camera moves: {camera} {_AXES_FAULTS[str(cure.value)]}; "
            f"mend its TF, or set camera_axes:={cure.value}"
        )
    if cure.kind == "mirror":
        return f"the images of {camera} are mirrored {cure.value} against its pose; switch that off in the driver"
    factor = float(cure.value.item())
    if cure.kind == "focal length":
        return (
            f"the focal length in the CameraInfo does not fit the camera's motion: the true one is about {factor:.2f} "
            "times as long; calibrate the camera"
        )
    times = max(factor, 1 / factor)
    return (
        f"the pose and the depth are at different scales: by the pose, the scene is about {times:.{int(times < 3)}f} "
        f"times {'nearer' if factor > 1 else 'farther'} than its depth says; give the pose in metres, which monocular "
        "SLAM does not, or see depth_scale"
    )


def describe_contradiction(pairs: Sequence[Pair], camera: str, lead_ns: int) -> str:
    """Says what is seen where no cure fits."""
    if all(pair.pose_stalls for pair in pairs):
        return f"the pose of {camera} stands still while its image moves; is its SLAM or odometry running?"
    if all(pair.image_stalls for pair in pairs):
        return f"the image of {camera} stands still while its pose moves; do the wheels slip, or has the camera frozen?"
    text = f"the images do not move as the pose of {camera} says"
    if abs(lead_ns) > SECOND_NS:
        lead = f"are stamped {lead_ns / SECOND_NS:+.1f} s from the TF that arrives with them"
        return f"{text}, and {lead}: are they on different clocks?"
    return f"{text}; check its TF and stamps, pose_frame and camera_frame, and that no image is upside down or flipped"


def _evidence(pairs: Sequence[Pair], kind: str) -> Array:
    gains: Array = np.sum([pair.evidence[kind] for pair in pairs], axis=0)
    return gains


def _all_axes() -> list[Cure]:
    return [Cure("axes", index) for index in range(len(CANDIDATES["axes"]))]


def _explains(cure: Cure, pairs: Sequence[Pair]) -> bool:
    return bool(np.median(cure.misfits(pairs) / [pair.motion for pair in pairs]) < 0.3)


def _matters(cure: Cure, pairs: Sequence[Pair]) -> bool:
    if cure.kind == "delay" and abs(cure.value.item()) < _HARMLESS_DELAY_NS:
        return False
    if cure.kind in _HARMLESS and abs(math.log(cure.value.item())) < _HARMLESS[cure.kind]:
        return False
    return cure.evidence(pairs) >= CLEAR_EVIDENCE
