# A mapping session, and the map that it lies in.

uint64 session_id
uint64 map_number
string map_id
string frame_id
