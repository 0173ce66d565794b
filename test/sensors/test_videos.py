import cv2
import numpy as np
from sensors import rig
from sensors.checks import read


def test_a_video_gives_frames_without_depth_or_pose(tmp_path):
    path = tmp_path / "walk 100%d.mp4"
    writer = cv2.VideoWriter(str(tmp_path / "a.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 10, (1024, 768))
    for ms in range(0, 500, 100):
        writer.write(cv2.resize(rig.view(ms)[0][..., ::-1], (1024, 768)))
    writer.release()
    frames = read((tmp_path / "a.mp4").rename(path), working_size=256)
    assert np.diff([frame.stamp_ns for frame in frames]).tolist() == [100 * rig.MS] * 4
    assert all(frame.depth is None and frame.pose is None for frame in frames)
    assert np.abs(frames[2].colour.astype(int) - rig.view(200)[0]).mean() < 4
    assert frames[0].to_original(np.array([[1, 2, 3, 4]])).tolist() == [[4, 8, 12, 16]]
