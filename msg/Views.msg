# How objects looked. Each array holds one entry for each view, or one row.

uint32[] owners      # the row that each view belongs to, in the message that holds this one
float32[] features   # rows from the descriptor model
float32[] colours    # rows of Lab histograms
float32[] reids     # rows of re-identification embeddings
float64[] sharpness
uint8[] repeated
uint32[] file_sizes  # for each view, the bytes of its JPEG crop, its PNG mask and its JPEG surroundings
uint8[] files        # those files, end to end
