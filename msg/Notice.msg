# What has been done to the memory that the tracker must follow.

uint64[] forgotten  # object ids
uint64[] evicted
uint64[] named_stays
string[] names  # one for each of those; an empty one has been removed
