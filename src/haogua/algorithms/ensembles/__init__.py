"""Models made of many members."""
