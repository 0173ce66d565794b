# A remembered object.

string PRESENT=present
string MISSING=missing        # its place was seen empty
string UNVERIFIED=unverified  # its position is in a map that the camera is not known to be in

uint64 object_id
string name
string label
string sentence  # where it is, for a person; only from find_object
string[] areas   # the named areas that it lies in, the smallest first
float64 score
float64 certainty  # how likely this is where the thing that matched was last seen
string status
string frame_id  # of the position, the extent and seen_from
uint64 map_number  # positions can be compared only within one map
string map_id      # the user's name for that map
bool in_current_map
bool has_position
geometry_msgs/Point position
geometry_msgs/Vector3 extent
builtin_interfaces/Time last_seen
builtin_interfaces/Time first_seen
bool in_hand  # it was last seen in a hand, at `position`; it is then never MISSING
builtin_interfaces/Time[<=1] picked_up  # when the carry began that it is in, or that brought it here
bool told  # a user has said that it is in a hand or at `position`, at `last_seen`, and no camera has seen it since
bool ignored

bool has_seen_from
geometry_msgs/Pose seen_from    # the camera's optical frame at the last sighting

# Poses for a robot's base, level and facing the object, for Nav2.
string FROM_COSTMAP=costmap  # within reach, and free in Nav2's map or costmap
string FROM_DEPTH=depth      # within reach, on ground that the camera has been on or has seen to be free
string FROM_VIEWPOINT=viewpoint  # where the camera last saw it from, at any distance
geometry_msgs/PoseStamped goal  # no frame_id when unknown
float64[] other_goals           # x and y of each, in the same frame; they too should face `position`
string goal_source

# Empty when unknown.
float64[] box             # upright, around `position`: its length, width and height, and the yaw of its length
float64[] support_height  # of what it stands on, above the floor

# The last appearance.
string camera
uint32 image_width
uint32 image_height
int64[] stamps_ns
float64[] boxes  # for each stamp, x0, y0, x1, y1 in the camera's own pixels

# With include_images.
uint8[] jpeg        # the last stored frame, or a crop when no frame is kept
float64[] jpeg_box  # the object, in that picture's pixels

# With include_shape.
Shape[<=1] shape
