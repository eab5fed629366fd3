"""`haogua embed` and `haogua cluster`."""
