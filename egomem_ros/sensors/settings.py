"""Settings for turning messages into frames."""

from dataclasses import dataclass

from egomem_ros.declaration import setting

NO_TOPIC = "none"


@dataclass(frozen=True)
class SensorSettings:
    colour_topic: str = setting(
        "", "The topic of images, video packets or RGBDImages; found when empty, if there is one camera."
    )
    colour_info_topic: str = setting("", "The CameraInfo of the colour image; found beside it when empty.")
    depth_topic: str = setting("", "The depth image or organised cloud; found when empty. `none` works without depth.")
    depth_info_topic: str = setting(
        "", "The depth's CameraInfo; found beside it when empty. `none` takes the colour's."
    )
    pose_topic: str = setting(
        "", "PoseStamped, PoseWithCovarianceStamped or Odometry. When empty, TF comes first, then the only such topic."
    )
    path_topic: str = setting(
        "", "SLAM's corrected trajectory (nav_msgs/Path); when empty, any that matches the poses. `none` ignores all."
    )
    detections_topic: str = setting(
        "", "Your detector's vision_msgs/Detection2DArray. Setting it makes that the discoverer."
    )
    tf_namespace: str = setting(
        "",
        "The namespace whose TF is read beside /tf, or `/` for none. When empty, the camera's or the only one.",
    )
    world_frame: str = setting("", "The TF frame in which objects are kept; found from the TF tree when empty.")
    odom_frame: str = setting(
        "", "The frame that jumps at a loop closure; when empty, the one with `odom` in its name."
    )
    pose_frame: str = setting(
        "", "The frame whose pose `pose_topic` gives; the root of the camera's TF tree when empty."
    )
    camera_frame: str = setting("", "The colour camera's TF frame, if the image's header names the wrong one.")
    fixed_camera: bool = setting(False, "The camera never moves and has no pose: its own frame is the world.")
    camera_axes: str = setting(
        "auto",
        "Where the image's frame looks: along z (`optical`), x (`body`) or -z (`opengl`); or how the image is rolled "
        "against an optical frame. Motion checks it.",
        choices=("auto", "optical", "body", "opengl", "upside_down", "rolled_left", "rolled_right"),
    )
    check_agreement: bool = setting(
        True, "Hold the pose against the images' motion. Switch it off where the scene moves with the camera."
    )
    image_delay: float = setting(
        0.0, "The seconds by which images are stamped late, until motion has measured it.", low=-10, high=10
    )
    y_up: bool = setting(False, "The world's y axis is up. Objects are then kept in the frame `<world>_z_up`.")
    image_rotation: str = setting(
        "auto",
        "Degrees clockwise that turn the image upright; `auto` follows gravity.",
        choices=("auto", "0", "90", "180", "270"),
    )
    rectification: str = setting(
        "auto",
        "Whether the images are already undistorted; `auto` looks for `rect` in each topic's name.",
        choices=("auto", "raw", "rectified"),
    )
    image_fit: str = setting(
        "auto",
        "How an image of another shape than its CameraInfo was made; `auto` refuses to guess.",
        choices=("auto", "stretched", "cropped"),
    )
    depth_scale: float = setting(
        0.0,
        "Depth units in a metre (5000) or, below 1, metres in a unit (0.0002). 0 follows the encoding.",
        low=0,
        high=1e6,
    )
    radial_depth: bool = setting(False, "Depth is the range along each ray, rather than z.")
    working_size: int = setting(640, "Larger images are scaled down to this long side, in pixels.", low=160, high=4096)
    max_depth_offset: float = setting(0.075, "The most seconds between an image and its depth.", low=0, high=1)
    max_pose_gap: float = setting(0.35, "The most seconds between two poses that are interpolated.", low=0, high=10)
    max_wait: float = setting(1.0, "The most seconds that an image waits for its pose and depth.", low=0, high=10)
    min_jump: float = setting(
        0.15,
        "The least metres by which the scene must shift to count as a jump, or as a revision of the map.",
        low=0.01,
    )
    video_fov: float = setting(70.0, "The field of view across a video file's long side, in degrees.", low=10, high=150)


DEFAULTS = SensorSettings()
