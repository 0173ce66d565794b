# A small picture and depth map, enough to tell whether a place is in plain view.

uint32 width
uint32 height
float64[4] pinhole  # fx, fy, cx, cy
uint8[] colour      # RGB
float32[] depth     # metres; empty without depth
