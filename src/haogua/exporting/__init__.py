"""Exporting a model: `lowering` turns it into the form of `form.py`, and three back ends write that."""
