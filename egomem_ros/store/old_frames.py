"""Blurs the people in frames that an earlier release stored, when perception did not blur them."""

import logging
import sqlite3

from egomem_ros.networks.settings import NetworkSettings

QUALITY = 75
_UNEXAMINED = "key_frame_id IS NULL"  # every frame of this release has a key frame

log = logging.getLogger(__name__)


def blur(db: sqlite3.Connection, settings: NetworkSettings) -> None:
    """A frame without people keeps its bytes."""
    if not (ticks := [row[0] for row in db.execute(f"SELECT tick FROM frames WHERE {_UNEXAMINED}")]):
        return
    from egomem_ros.networks.people import PeopleFinder
    from egomem_ros.perception.people import blur_people
    from egomem_ros.sensors.images import decode_image, encode_jpeg

    log.warning("looking for people to blur in %d stored frames", len(ticks))
    finder = PeopleFinder(settings)
    for tick in ticks:
        rgb = decode_image(db.execute("SELECT jpeg FROM frames WHERE tick = ?", (tick,)).fetchone()[0])
        if (blurred := blur_people(rgb, finder.find(rgb))) is not rgb:
            db.execute("UPDATE frames SET jpeg = ? WHERE tick = ?", (encode_jpeg(blurred, QUALITY), tick))
    db.execute(f"UPDATE frames SET key_frame_id = 0 WHERE {_UNEXAMINED}")
