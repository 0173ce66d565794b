"""Trains and runs the published trackers on cached detections: Whareformer, its ablations, and LMK."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.lab.tracking.detections import CachedDetections
from egomem_ros.lab.tracking.fitting import Samples, Schedule, Weights, fit
from egomem_ros.lab.tracking.metrics import Result, identity_hits
from egomem_ros.lab.tracking.network import Design
from egomem_ros.lab.tracking.projections import balanced, whitened_pca
from egomem_ros.tracking.association import NEW
from egomem_ros.tracking.published.banks import Bank, MovingAverage, Window
from egomem_ros.tracking.published.denstream import DenStream
from egomem_ros.tracking.published.matchers import Lmk, Matcher, Whareformer
from egomem_ros.tracking.settings import TrackerSettings
from egomem_ros.tracking.transformer import Transformer
from egomem_ros.tracking.weights import FeatureProjection

DESCRIPTOR_SIZE = 256
DAGGER_PERIOD = 0.3  # of the epochs, as in the paper
MOST_SAMPLES = 400_000  # of one roll-out; videos at 60 frames a second would otherwise fill the RAM
AS_PUBLISHED = TrackerSettings(shortlist=0, max_clusters=0)
Watcher = Callable[[slice, Array], list[int] | None]


@dataclass(frozen=True)
class Variant:
    """The defaults are Whareformer as published."""

    features: str = "paper"
    appearance: str = "DenStream"
    location: str = "1 s window"
    inputs: tuple[float, float] = (1, 1)  # whether appearance and location are used
    design: Design = Design()
    dagger: bool = False

    def banks(self, fps: float, settings: TrackerSettings = AS_PUBLISHED) -> tuple[Bank, Bank]:
        kinds: dict[str, Callable[[], Bank]] = {
            "latest": lambda: Window(1),
            "1 s window": lambda: Window(max(round(fps), 1)),
            "mean of 100": lambda: MovingAverage(100),
            "DenStream": lambda: DenStream(settings.pruning, settings.max_clusters),
            "infinite": lambda: Window(0),
        }
        return kinds[self.appearance](), kinds[self.location]()


LMK, LMK_INF = Variant(appearance="mean of 100", location="latest"), Variant(appearance="infinite", location="infinite")
ABLATIONS = {
    "unchanged": Variant(),
    "no appearance": Variant(inputs=(0, 1)),
    "no location": Variant(inputs=(1, 0)),
    "no New Track token": Variant(design=Design(new_track_token=False)),
    "no encoder": Variant(design=Design(encoder=False)),
    "box crops": Variant(features="box"),
    "112-pixel crops": Variant(features="default"),
    "DAgger": Variant(dagger=True),
    **{f"appearance: {kind}": Variant(appearance=kind) for kind in ("latest", "1 s window", "mean of 100", "infinite")},
    **{f"location: {kind}": Variant(location=kind) for kind in ("latest", "mean of 100", "DenStream", "infinite")},
}


def fit_projection(detections: Sequence[CachedDetections], column: str) -> Weights:
    """Returns nothing for features that have been projected already, as the authors' have."""
    if detections[0].features[column].shape[1] <= DESCRIPTOR_SIZE:
        return {}
    return whitened_pca(
        balanced((video.identity, video.features[column]) for video in detections), DESCRIPTOR_SIZE
    ).named("feature")


def descriptors_of(video: CachedDetections, column: str, weights: Weights) -> Array:
    features = video.features[column]
    if features.shape[1] <= DESCRIPTOR_SIZE:
        return features
    return FeatureProjection.stored(weights, "feature")(features)


def track(video: CachedDetections, descriptors: Array, matcher: Matcher, watch: Watcher | None = None) -> Array:
    """Returns each observation's track. `watch` sees each frame and the tracks so far, and may answer instead."""
    tracks, count = np.zeros(len(descriptors), int), 0
    for frame, span in video.slices():
        if span.start == span.stop:
            continue
        rows = [NEW] * (span.stop - span.start)
        if count:
            answer = watch(span, tracks[: span.start]) if watch else None
            rows = answer or matcher.match(descriptors[span], video.position[span], np.arange(count))
        for n, row in enumerate(rows, span.start):
            if row == NEW:
                row, count = count, count + 1
            tracks[n] = row
            matcher.learn(row, descriptors[n], video.position[n], frame / video.fps)
    return tracks


def run_whareformer(
    video: CachedDetections, weights: Weights, variant: Variant, settings: TrackerSettings = AS_PUBLISHED
) -> Result:
    matcher = Whareformer(*variant.banks(video.fps, settings), Transformer(weights), settings)
    return Result(track(video, descriptors_of(video, variant.features, weights), matcher))


def train_whareformer(
    detections: Sequence[CachedDetections], variant: Variant, schedule: Schedule, seed: int
) -> Weights:
    projection = fit_projection(detections, variant.features)
    descriptors = [descriptors_of(video, variant.features, projection) for video in detections]
    stride = 1 + sum(map(len, descriptors)) // MOST_SAMPLES

    def used(weights: Weights) -> Weights:
        """Makes the network blind to the input that the variant leaves out."""
        name = "embedding.likelihood_embedding.0.weight"
        return {**weights, name: weights[name] * np.array(variant.inputs, np.float32)}

    def roll_out(weights: Weights | None) -> Samples:
        network = None if weights is None else used(weights)
        return Samples.joined([_decisions(*pair, variant, network, stride) for pair in zip(detections, descriptors)])

    schedule = dataclasses.replace(schedule, dagger_period=DAGGER_PERIOD if variant.dagger else 0.0)
    return used(fit(variant.design, schedule, roll_out, seed)) | projection


def _decisions(
    video: CachedDetections, descriptors: Array, variant: Variant, weights: Weights | None, stride: int
) -> Samples:
    """Tracks with the weights, or by the truth. A track is right for the object that it has mostly followed."""
    banks = variant.banks(video.fps)
    matcher = Whareformer(*banks, Transformer(weights), AS_PUBLISHED) if weights else Matcher(*banks)
    followed: defaultdict[int, Counter[int]] = defaultdict(Counter)
    parts, counted, frames = [], 0, 0

    def watch(span: slice, tracks: Array) -> list[int] | None:
        nonlocal counted, frames
        for row, identity in zip(tracks[counted:].tolist(), video.identity[counted:]):
            followed[row][identity] += 1
        counted, frames = len(tracks), frames + 1
        same = video.identity[span, None] == [followed[row].most_common(1)[0][0] for row in range(len(followed))]
        known = same.any(axis=1)
        if frames % stride == 0:
            costs = matcher.costs(descriptors[span], video.position[span], np.arange(len(followed)), by_dot=True)
            kept = known | variant.design.new_track_token
            right = np.column_stack([~known, same])
            inputs = costs[kept] * np.array(variant.inputs, np.float32)
            parts.append(Samples(inputs, np.ones_like(same[kept]), right[kept]))
        return None if weights else [int(row) for row in np.where(known, same.argmax(axis=1), NEW)]

    track(video, descriptors, matcher, watch)
    return Samples.joined(parts)


def run_lmk(video: CachedDetections, descriptors: Array, variant: Variant, constants: Sequence[float]) -> Result:
    return Result(track(video, descriptors, Lmk(*variant.banks(video.fps), *constants)))


def tune_lmk(detections: Sequence[CachedDetections], descriptors: Sequence[Array], variant: Variant) -> Array:
    """Returns the sharpness, reach and threshold with the best IDF1, by a pattern search.

    The threshold is varied as the squared appearance distance at which a new track starts in place, since in those
    terms it hardly depends on the sharpness.
    """

    def constants(point: Array) -> Array:
        sharpness, limit, reach = np.exp(point)
        return np.array([sharpness, reach, np.log1p(sharpness * limit)])

    def hits(point: Array) -> int:
        results = (run_lmk(*pair, variant, constants(point).tolist()) for pair in zip(detections, descriptors))
        return sum(identity_hits(video.identity, result.tracks) for video, result in zip(detections, results))

    best = np.log([5.0, 1.2, 4.0])
    most = hits(best)
    for scale in (1.0, 0.5, 0.25):
        for step in np.diag([2.0, 0.3, 1.2])[::-1] * scale:
            for sign in (1, -1):
                improved = False
                while (found := hits(best + sign * step)) > most:
                    best, most, improved = best + sign * step, found, True
                if improved:
                    break
    return constants(best)
