# Tells the senders how far a receiver has got. They repeat what it lacks.

uint64 receiver     # differs for each start of the receiver
uint64[] run_ids
uint64[] sequences  # for each run, the last message taken
