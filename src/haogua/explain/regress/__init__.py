"""A regression as a paper reports it: the sample, the table of effects, a forest plot and the checks."""
