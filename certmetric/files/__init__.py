"""Reading users' files, and writing tables that are safe to open."""
