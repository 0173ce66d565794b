"""Perception for one camera: discovery on key frames, and following in every frame."""

import logging
import os
import secrets
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import cv2
import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.networks.crops import crop_of, fit
from egomem_ros.networks.provenance import described_by
from egomem_ros.perception import monocular
from egomem_ros.perception.following import Fix, follow
from egomem_ros.perception.key_frames import KeyFrames
from egomem_ros.perception.lifting import published_location, solid_mask
from egomem_ros.perception.motion import Odometer, Shot
from egomem_ros.perception.patches import INNER, is_whole
from egomem_ros.perception.scene import Scene, in_doubt
from egomem_ros.perception.settings import PerceptionSettings
from egomem_ros.perception.sources import Source
from egomem_ros.perception.survey import Finding, Surveyor, freeze
from egomem_ros.records import Frame, Observation, Percept, Thumbnail
from egomem_ros.sensors.images import encode_jpeg

THUMBNAIL_GAP, THUMBNAIL_SIDE = 0.19, 160  # seconds, pixels
PICTURE_GAP, PICTURE_SIDE = 0.29, 480
PATIENCE = 100  # frames
_LOG = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Job:
    shot: Shot
    findings: Future[list[Finding]]


class Perceiver:
    """With `live`, a frame never waits for discovery. Without, the result depends on the frames alone."""

    def __init__(self, settings: PerceptionSettings, live: bool = False, source: Source | None = None) -> None:
        self.settings, self.live = settings, live
        self.stream_id = secrets.randbits(31)
        self._worker = ThreadPoolExecutor(1, "discovery", _yield_to_following if live else None)
        # The networks' threads take on the priority of the thread that starts them.
        self.surveyor = self._worker.submit(Surveyor, settings, source).result()
        self._scene, self._described_by = Scene(), described_by(settings)
        self._count = self._undetected = 0
        self._reset()

    def _reset(self) -> None:
        self._odometer, self._key_frames = Odometer(), KeyFrames(self.settings)
        self._scene.patches = []
        self._job: _Job | None = None
        self._fixes: list[Fix] = []
        self._earlier: tuple[Frame, ...] = ()
        self._guessed_poses = False
        self._thumbnail_at = self._pictured_at = -np.inf

    def update(self, frame: Frame) -> Percept:
        if self._breaks_continuity(frame):
            self._reset()
        shot = self._odometer.shoot(frame)
        observations, searched = self._describe_all(shot) if self.settings.every_frame else self._follow(shot)
        if self.settings.depth_model:
            self._earlier = monocular.remember(self._earlier, frame)
        return Percept(
            stamp_ns=frame.stamp_ns,
            camera=frame.camera,
            stream_id=self.stream_id,
            image_size=frame.original_size,
            pose=frame.pose,
            world_frame=frame.world_frame,
            observations=observations,
            searched=searched,
            thumbnail=self._thumbnail(shot),
            picture=self._picture(shot) if observations else None,
            epoch=frame.epoch,
            correction=frame.correction,
            described_by=self._described_by,
            pose_epoch=frame.pose_epoch,
            disowned=frame.disowned,
            jump=frame.jump,
        )

    def outlines(self) -> dict[int, Array]:
        """Returns each followed run's outline in the last frame's `colour`."""
        return {fix.patch.run: fix.pixels[INNER:] for fix in self._fixes if fix.found and fix.patch.run is not None}

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)

    def _follow(self, shot: Shot) -> tuple[tuple[Observation, ...], bool]:
        job, discovered = self._job, set()
        searched = job is not None and self._is_due(job, shot)
        if job is not None and searched:
            discovered, self._job = self._scene.absorb(job.findings.result(), job.shot, shot), None
        self._scene.expire(shot)
        self._fixes = follow(self._scene.patches, shot)
        self._key_frames.watch(shot)
        if self._job is None and self._can_search(shot.frame) and self._key_frames.choose(shot, in_doubt(self._fixes)):
            self._job = _Job(shot, self._worker.submit(self.surveyor.survey, shot, freeze(self._fixes), self._earlier))
            self._guessed_poses |= shot.to_world is None
        return tuple(self._scene.observe(self._fixes, discovered, shot)), searched

    def _can_search(self, frame: Frame) -> bool:
        waits = self.settings.discoverer == "topic" and frame.detections is None
        self._undetected = self._undetected + 1 if waits else 0
        if self._undetected == PATIENCE:
            _LOG.warning("%d frames came without detections: does detections_topic name your detector's?", PATIENCE)
        return not waits

    def _is_due(self, job: _Job, shot: Shot) -> bool:
        waited = shot.seconds - job.shot.seconds + 1e-3
        return waited >= self.settings.discovery_delay and (not self.live or job.findings.done())

    def _describe_all(self, shot: Shot) -> tuple[tuple[Observation, ...], bool]:
        """The papers' way: every frame stands alone, and every observation is a run of its own."""
        shot, instances = self.surveyor.look(shot, self._earlier)
        frame, camera = shot.frame, shot.frame.intrinsics
        views = self.surveyor.describer.views([crop_of(instance, frame) for instance in instances], shot.sharpness)
        observations = tuple(
            Observation(
                self._count + n,
                tuple(frame.to_original(np.array([instance.box], float))[0].tolist()),
                instance.score,
                int(solid_mask(instance).sum()),
                *published_location(instance, frame),
                truncated=not is_whole(instance.box, camera.width, camera.height),
                discovered=True,
                view=view,
                label=instance.label,
            )
            for n, (instance, view) in enumerate(zip(instances, views))
        )
        self._count += len(observations)
        return observations, True

    def _breaks_continuity(self, frame: Frame) -> bool:
        if self._odometer.last is None:
            return False
        last = self._odometer.last.frame
        changed = len({(each.epoch, each.pose_epoch, each.camera, each.colour.shape) for each in (last, frame)}) > 1
        return changed or frame.stamp_ns < last.stamp_ns or (self._guessed_poses and frame.pose is not None)

    def _thumbnail(self, shot: Shot) -> Thumbnail | None:
        frame = shot.frame
        if frame.pose is None or shot.sharpness < 0.4 or shot.seconds - self._thumbnail_at < THUMBNAIL_GAP:
            return None
        self._thumbnail_at = shot.seconds
        colour = fit(shot.soft, THUMBNAIL_SIDE)
        size = colour.shape[1], colour.shape[0]
        depth = None if frame.depth is None else cv2.resize(frame.depth, size, interpolation=cv2.INTER_NEAREST_EXACT)
        return Thumbnail(frame.intrinsics.resized(*size), colour, depth)

    def _picture(self, shot: Shot) -> bytes | None:
        if shot.seconds - self._pictured_at < PICTURE_GAP:
            return None
        self._pictured_at = shot.seconds
        image = shot.frame.original
        scale = min(PICTURE_SIDE / max(image.shape[:2]), 1)
        return encode_jpeg(cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_LINEAR), 70)


def _yield_to_following() -> None:
    thread = threading.get_native_id()  # on Linux each thread has a priority of its own
    os.setpriority(os.PRIO_PROCESS, thread, min(os.getpriority(os.PRIO_PROCESS, thread) + 10, 19))
