"""Saving and loading models as `.haogua` files, without pickle."""
