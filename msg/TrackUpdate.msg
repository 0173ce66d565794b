# What the tracker makes of one percept, for the memory.

Envelope envelope
Percept percept  # without its observations and its thumbnail
Observations observations
uint64[] object_ids  # this and the next two: one for each observation
float64[] positions
float64[] extents

# The events. After a restart there is one for every remembered object.
string[] event_kinds
int64[] event_stamps_ns
uint64[] event_ids
float64[] event_positions
uint64[] event_merged_ids

bool passes_correction  # the percept's correction applies
Correction realignment  # the tracker's own correction, of unverified objects
