# What the tracker knows of a stay: one thing at rest in one place, or one carry. An array is empty when it is unknown.

uint64 stay_id
uint64 object_id
uint64 session_id
int64 stamp_ns
float64[] position
float64[] extent
float64 presence  # the log-odds that the thing is still there
uint64 parent_id  # the earlier stay that it is linked to
float64 probability
uint64 runner_up_id
float64 runner_up_probability
float64[] surface  # rows of a point and its colour
float64[] spans    # rows of a start and an end
float64[] size
uint64 folded_into
bool carried  # the stay is a carry, not a rest
uint64 edition  # counts the user's corrections of it
bool fixed      # its link is never revised: a user has set it, or the thing was watched in a hand
bool ignored    # the user has called it junk
