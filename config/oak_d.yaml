# Luxonis OAK-D, with depthai-ros 2.10:
#   ros2 launch depthai_ros_driver camera.launch.py
# The pose must come from your SLAM or odometry, joined by TF to the driver's parent_frame.
/**:
  ros__parameters:
    colour_topic: /oak/rgb/image_raw
    colour_info_topic: /oak/rgb/camera_info
    depth_topic: /oak/stereo/image_raw
    depth_info_topic: /oak/stereo/camera_info
