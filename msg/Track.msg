# One object in view.

uint64 object_id
string label
float64 score
float64[4] box  # x0, y0, x1, y1 in the camera's own pixels
bool has_position
geometry_msgs/Point position  # its centre
geometry_msgs/Vector3 extent
bool held  # it is in a hand, or moves as if carried
