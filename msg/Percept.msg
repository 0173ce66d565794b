# What perception makes of one frame.

Envelope envelope
int64 stamp_ns
string camera  # its optical frame
string world_frame
uint64 stream_id  # differs for each start of perception
uint32 epoch
uint32 pose_epoch
bool disowned
float64[] jump  # a 4x4 matrix by rows, from the last pose epoch to this; empty in most frames
uint32 image_width
uint32 image_height
float64[] pose  # a 4x4 matrix by rows, from the camera to the world; empty when unknown
Observations observations
bool searched
Thumbnail[<=1] thumbnail
uint8[] picture  # JPEG; empty in most frames
Correction correction
string described_by  # the networks behind the descriptors
float64[] projection  # with a picture: a 3x3 matrix by rows, from the optical frame to the camera's own pixels
