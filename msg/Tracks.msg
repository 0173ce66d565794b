# The objects in view in one frame.

std_msgs/Header header  # the image's stamp, and the world frame
string camera           # its optical frame
uint32 image_width
uint32 image_height
Track[] tracks
