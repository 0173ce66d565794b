"""Perception for one camera: discovery on key frames, and tracking in every frame."""

import itertools
import secrets
from collections import deque
from dataclasses import replace

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.networks.provenance import described_by
from egomem_ros.perception.discovery import Source
from egomem_ros.perception.lifting import published_location, solid_mask
from egomem_ros.perception.local_tracks import INNER, TRACKLET_GAP, LocalTrack, is_truncated
from egomem_ros.perception.motion import advance, follow_trails, keep_in_sight
from egomem_ros.perception.odometry import Odometer, PosedFrame
from egomem_ros.perception.pictures import THUMBNAIL_GAP, Pictures, camera_matrix
from egomem_ros.perception.projection import Projection, project
from egomem_ros.perception.redetection import Redetector
from egomem_ros.perception.scene import Scene, doubt_of
from egomem_ros.perception.settings import PerceptionSettings
from egomem_ros.perception.white_balance import WhiteBalance
from egomem_ros.perception.worker import Faults, KeyFrameWorker
from egomem_ros.records import SECOND_NS, Frame, Observation, Percept

HISTORY = 30  # frames, through which optical flow makes up the discovery delay
FAST_GAP = 0.05  # seconds between the frames of a fast camera
CALM, STILL_GAP = 2.0, 0.79  # seconds: once the image has been still for the first, it is tracked at gaps of the second


class Perceiver:
    """With `live`, a frame never waits for a key frame's work. Without, the result depends on the frames alone."""

    def __init__(self, settings: PerceptionSettings, live: bool = False, source: Source | None = None) -> None:
        self.settings, self.stream_id, self._faults = settings, secrets.randbits(31), Faults()
        self._worker = KeyFrameWorker(settings, live, source, self._faults)
        self.measurer = self._worker.measurer
        self._redetector = Redetector(self.measurer.source, self.measurer.recogniser)
        self._scene, self._described_by, self._numbers = Scene(), described_by(settings), itertools.count()
        self._projections: list[Projection] = []
        self._live = live
        self._unfinished: tuple[list[Projection], PosedFrame] | None = None
        self._reset()

    def _reset(self) -> None:
        self._white_balance, self._odometer = WhiteBalance(), Odometer()
        self._history: deque[PosedFrame] = deque(maxlen=HISTORY)
        self._projections = []
        self._masked: set[LocalTrack] = set()  # that have got a mask since the last observations
        self._observations: tuple[Observation, ...] = ()
        self._tracked_at = self._changed_at = self._depth_at = -np.inf
        self._scene.tracks = []
        self._worker.reset()
        self._pictures = Pictures(self.settings)

    @property
    def faults(self) -> int:
        """Counts the exceptions in discovery and description. Each cost the masks of one frame."""
        return self._faults.count

    @property
    def last_fault(self) -> str:
        return self._faults.last

    def update(self, frame: Frame) -> Percept:
        self.finish()
        if self._breaks_continuity(frame):
            self._reset()
        if self._has_no_news(frame):
            observations, searched, thumbnail, picture = self._repeat(frame), False, None, None
        else:
            posed = self._odometer.update(self._white_balance.apply(frame))
            if self._needs_depth(posed):
                posed, self._depth_at = posed.with_depth(), posed.seconds
            observations, searched = self._describe_all(posed) if self.settings.every_frame else self._track(posed)
            self._worker.remember(posed.frame)
            thumbnail, picture = self._pictures.take(posed, observations, self.outlines().values())
            self._observations, self._tracked_at = observations, posed.seconds
            self._changed_at = self._changed_at if frame.still else posed.seconds
        return Percept(
            stamp_ns=frame.stamp_ns,
            camera=frame.camera,
            stream_id=self.stream_id,
            image_size=frame.original_size,
            pose=frame.pose,
            world_frame=frame.world_frame,
            observations=observations,
            searched=searched,
            thumbnail=thumbnail,
            picture=picture,
            epoch=frame.epoch,
            correction=frame.correction,
            described_by=self._described_by,
            pose_epoch=frame.pose_epoch,
            disowned=frame.disowned,
            jump=frame.jump,
            projection=camera_matrix(frame) if picture else None,
        )

    def finish(self) -> None:
        """Searches the last frame's crops, and moves the tracks on to it.

        With a fast live camera, `update` leaves this undone when a crop is due, since that takes as long as five
        frames' tracking. Call it once the percept has been sent, or else the next `update` does.
        """
        if self._unfinished is None:
            return
        (projections, posed), self._unfinished, scene = self._unfinished, None, self._scene
        with self._faults.counted():
            recognitions = self._redetector.redetect(projections, posed)
            projections = scene.correct(projections, recognitions, posed)
            self._masked |= {each.projection.track for each in recognitions}
        self._projections = scene.drop_duplicates(projections, posed)
        advance(self._projections, posed)
        self._worker.offer(posed, self._projections, doubt_of(self._projections, posed.frame.still))

    def outlines(self) -> dict[int, Array]:
        """Returns each observed tracklet's outline in the last frame's `colour`."""
        found = [each for each in self._projections if each.found]
        return {each.track.tracklet: each.pixels[INNER:] for each in found if each.track.tracklet is not None}

    def blurred(self, frame: Frame) -> Array:
        """Returns the last frame's `colour` as it may be shown."""
        assert self._odometer.last
        return self._pictures.blurred(frame.colour, self._odometer.last, self.outlines().values())

    def close(self) -> None:
        self._worker.close()

    def _track(self, posed: PosedFrame) -> tuple[tuple[Observation, ...], bool]:
        """Returns the frame's observations, and whether a key frame's result came in."""
        scene = self._scene
        self._history.append(posed)
        scene.expire(posed)
        result = self._worker.collect(posed)
        if result:
            self._masked |= scene.absorb(result)
            self._pictures.people.add(result.key, result.people.grid)
        projections = project(scene.tracks, self._history)
        follow_trails(projections, self._history)
        self._unfinished = projections, posed
        if self._has_frames_to_spare() and self._redetector.is_due(projections, posed):
            # Until the search has been made, only what has been followed without a break can be vouched for.
            followed = [each for each in projections if posed.seconds - each.track.seen_at <= TRACKLET_GAP]
            self._projections = scene.drop_duplicates(followed, posed)
        else:
            self.finish()
        masked, self._masked = self._masked, set()
        return tuple(scene.observe(self._projections, masked, posed)), result is not None

    def _has_frames_to_spare(self) -> bool:
        return (
            self._live and len(self._history) > 1 and self._history[-1].seconds - self._history[-2].seconds < FAST_GAP
        )

    def _has_no_news(self, frame: Frame) -> bool:
        """Tells whether the image has been still for a while, and all in it is settled."""
        now, last = frame.stamp_ns / SECOND_NS, self._odometer.last
        if not frame.still or last is None or frame.correction is not None or self.settings.every_frame:
            return False
        return (
            now - self._changed_at > CALM
            and now - self._tracked_at < STILL_GAP
            and (frame.pose is None) == (last.frame.pose is None)
            and not self._sees_motion()
            and self._worker.is_idle(now, doubt_of(self._projections, still=True))
        )

    def _needs_depth(self, posed: PosedFrame) -> bool:
        """While all things rest, the depth of a moment ago tells what hides them."""
        always = self.settings.every_frame or bool(self.settings.depth_model) or posed.to_world is None
        return always or posed.seconds - self._depth_at >= THUMBNAIL_GAP or self._sees_motion()

    def _sees_motion(self) -> bool:
        return any(each.found and (each.track.held or each.track.moving) for each in self._projections)

    def _repeat(self, frame: Frame) -> tuple[Observation, ...]:
        posed = self._odometer.repeat(frame.stamp_ns)
        self._history.append(posed)
        keep_in_sight(self._projections, posed)
        self._observations = tuple(
            replace(each, discovered=False, view=None, surface=None) if each.discovered or each.view else each
            for each in self._observations
        )
        return self._observations

    def _describe_all(self, posed: PosedFrame) -> tuple[tuple[Observation, ...], bool]:
        """The papers' way: every frame stands alone, and every observation is a tracklet of its own."""
        with self._faults.counted():
            posed, instances, people = self.measurer.discover(posed, self._worker.earlier)
            frame, camera = posed.frame, posed.frame.intrinsics
            views = self.measurer.views(instances, people, posed)
            self._pictures.people.add(posed, people.grid)
            return tuple(
                Observation(
                    next(self._numbers),
                    tuple(frame.to_original(np.array([instance.box], float))[0].tolist()),
                    instance.score,
                    int(solid_mask(instance).sum()),
                    *published_location(instance, frame),
                    truncated=is_truncated(instance.box, camera.width, camera.height),
                    discovered=True,
                    view=view,
                    label=instance.label,
                )
                for instance, view in zip(instances, views)
            ), True
        return (), False

    def _breaks_continuity(self, frame: Frame) -> bool:
        if self._odometer.last is None:
            return False
        last = self._odometer.last.frame
        changed = len({(each.epoch, each.pose_epoch, each.camera, each.colour.shape) for each in (last, frame)}) > 1
        return changed or frame.stamp_ns < last.stamp_ns or (self._worker.guessed_poses and frame.pose is not None)
