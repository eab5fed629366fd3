"""Linear projections: PCA and LDA."""
