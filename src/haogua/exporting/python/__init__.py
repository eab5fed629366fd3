"""The Python back end: one file that needs only the standard library."""
