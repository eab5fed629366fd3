"""Data-parallel boosting on several machines."""
