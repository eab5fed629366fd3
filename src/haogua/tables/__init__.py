"""Tabular data: reading and writing files, the schema, and encoding a table as numbers."""
