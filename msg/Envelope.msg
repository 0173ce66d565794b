# Numbers the messages from one node to the next, so that the receiver takes each once and in order.

uint64 run_id    # differs for each start of the sender
uint64 sequence  # counts from 1, without gaps
uint64 oldest    # the first message that the sender can still repeat
