"""`haogua regress`: from a table and the options to a fitted study."""
