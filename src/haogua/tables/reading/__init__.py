"""From a file to a typed frame: bytes, a grid of cells, the table inside it, and what each column means."""
