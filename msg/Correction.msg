# A revision of the world frame, such as a loop closure. Empty when there is none.

int64[] stamps_ns
float64[] transforms  # for each stamp, a 4x4 matrix by rows, from the old world to the new
