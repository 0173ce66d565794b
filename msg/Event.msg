# Something that happened to an object.

string APPEARED=appeared
string MOVED=moved
string PICKED_UP=picked_up
string PUT_DOWN=put_down
string MISSING=missing
string FOUND_AGAIN=found_again
string MERGED=merged
string PARTED=parted
string UNVERIFIED=unverified
string VERIFIED=verified
string EVICTED=evicted
string TURNED_UP=turned_up  # a thing that was enrolled by photos has been recognised
string HISTORY_LOST=history_lost  # only in a history, in place of the events up to its stamp

std_msgs/Header header
string kind
uint64 object_id
bool has_position
geometry_msgs/Point position  # where it is now; for MISSING, the empty place
uint64 merged_id              # for MERGED: the id that from now on resolves to object_id
uint64 parted_id              # for PARTED: the id that some sightings of object_id belong to from now on
string name                   # for TURNED_UP: the name that it was enrolled by

# Only in a history: the map that the position is in. On the topic, the map's number is 0.
uint64 map_number
string map_id
bool in_current_map
