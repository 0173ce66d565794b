# The objects in one frame, as flat arrays: Python builds and reads them many times faster than nested messages.

int64[] tracklets    # the same for as long as perception follows an object
float64[] boxes      # x0, y0, x1, y1 in the camera's own pixels
float64[] scores
int64[] pixels
float64[] positions  # x, y, z in the world frame; NaN when unknown
float64[] extents
float64[] bearings
uint8[] truncated
uint8[] discovered
uint8[] held
string[] labels
Views views
int32[] surface_sizes  # how many of the points below are each observation's; -1 when unknown
float64[] surfaces     # x, y, z of points on the objects
