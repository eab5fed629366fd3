"""From a file's bytes to a grid of text cells, or to a frame for Parquet."""
