# What a tracker needs from the memory, of all objects or of some.

Stay[] stays
Views descriptors  # the mean of each stay's views
uint32[] view_counts
string[] names
uint64[] object_ids
uint64[] first_stays  # for each of those ids, the stay that it was given to
Session[] sessions
uint64 next_object_id
uint64 next_stay_id
