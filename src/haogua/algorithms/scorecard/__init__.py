"""Credit scorecards: supervised binning, weight of evidence, logistic regression and points."""
