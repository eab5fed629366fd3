"""Data profiling: each column's distribution, duplicate rows and columns, and association with the target."""
