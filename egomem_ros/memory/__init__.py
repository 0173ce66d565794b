"""The two ways into a memory file: `Memory` writes it, and `Finder` answers questions."""
