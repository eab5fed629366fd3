"""The report on a model, for `haogua fit` and `hg.report`."""
