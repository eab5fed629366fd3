"""`haogua fit`: from a table to a validated model."""
