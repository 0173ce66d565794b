# What the tracker makes of one percept, for the memory.

Envelope envelope
Percept percept  # with a coarser thumbnail, and with only those observations that have no id
Observations observations
uint64[] object_ids  # this and the next three: one for each observation
uint64[] stay_ids
float64[] positions
float64[] extents

# The events. After a restart there is one for every remembered object.
string[] event_kinds
int64[] event_stamps_ns
uint64[] event_ids
float64[] event_positions
uint64[] event_merged_ids
uint64[] event_parted_ids
uint64[] event_stay_ids

Stay[] stays
Revision[] revisions
Session[] sessions
