"""Base classes and input handling that all families share."""
