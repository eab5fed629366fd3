"""Arrays, samples, splits and design matrices that all families share."""
