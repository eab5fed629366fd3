"""Files, cells and the schema."""
