# A correction of the key frames of some sessions. With an empty one, their positions are withdrawn.

uint64[] session_ids
Correction correction
