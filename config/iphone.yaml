# An iPhone or iPad with LiDAR, with the Record3D app and github.com/JDScript/Record3D-ROS2:
#   ros2 launch record3d record3d.launch.py
/**:
  ros__parameters:
    colour_topic: /record3d/device_0/rgb/img
    colour_info_topic: /record3d/device_0/rgb/camera_info
    depth_topic: /record3d/device_0/depth/img
    depth_info_topic: none  # the bridge sends the colour image's K with it
    pose_topic: none  # camera_pose is y-up, unlike TF
    world_frame: world
    y_up: false  # true if the bridge runs with apply_transform:=false
    camera_axes: opengl  # device_0_camera_link looks along -z, as in ARKit
