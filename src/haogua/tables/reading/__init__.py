"""The reader behind `read_table`, whose stages are joined in `read.py`.

`formats/` turns bytes into a grid of text cells, `layout/` finds the table in the grid, and `parsing/` infers each
column's type and parses its cells.
"""
