# What has been done to the memory that the tracker must follow.

uint64[] forgotten  # object ids
uint64[] evicted
uint64[] named_stays
string[] names  # one for each of those; an empty one has been removed
Stay[] stays    # as the user has corrected or added them
uint64[] object_ids
uint64[] first_stays  # for each of those ids, the stay that it was given to
Recollection[<=1] woken  # objects that the tracker was not given at its start, and needs now
int64 woken_ns           # the stamp of the last update that had been written when they were read
