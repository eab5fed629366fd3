"""Linear projections: principal components and discriminants."""
