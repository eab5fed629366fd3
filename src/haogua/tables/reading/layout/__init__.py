"""Finding the table in a grid: the header, the column names, and the rows that are not data."""
