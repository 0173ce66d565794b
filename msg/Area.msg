# A named part of the map: a polygon on the floor plan, perhaps between two heights.

string name
string frame_id    # in a request, any TF frame; empty means the world frame
float64[] corners  # x and y of each corner; two corners span a rectangle
float64[<=2] heights  # the least and the greatest z; empty means any

# Only in an answer.
uint64 map_number
string map_id
bool in_current_map
