"""Lowering a fitted model to the form that the back ends write, one file a family."""
