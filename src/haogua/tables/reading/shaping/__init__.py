"""Changing the rows and columns of a table after it is read."""
