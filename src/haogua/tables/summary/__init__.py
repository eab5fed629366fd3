"""What a model remembers of its training columns, and how another table differs from that."""
