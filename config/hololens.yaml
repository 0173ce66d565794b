# HoloLens 2 in research mode, with github.com/armlabstanford/hl2ss_ros. That is a ROS 1 node: replay its bags, or
# pass its topics through ros1_bridge.
# It turns range into z, and the camera's -z into an optical frame. For a bridge that does neither, set radial_depth
# to true and camera_axes to opengl.
/**:
  ros__parameters:
    colour_topic: /camera/image_rect
    colour_info_topic: /camera/camera_info
    depth_topic: /hololens2/image_lt
    depth_info_topic: /hololens2/camerainfo_lt
    pose_topic: none  # gaze_point_raw is not the headset's pose
    world_frame: hl_world
    y_up: true
    camera_axes: optical
    radial_depth: false
    max_pose_gap: 0.5  # everything comes at 5 Hz
