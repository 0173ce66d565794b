"""Long runs that show whether RAM, time for a frame or the memory file grow."""
