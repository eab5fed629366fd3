"""Histogram-based gradient boosting (Friedman, 2001; Ke et al., 2017). One round passes through these files:

fit.py           runs the rounds, with early stopping on the splits of validation_splits.py
rounds.py        `boost` is the round. It reaches the rows through backend.py: local.py, or distributed/
raw_scores.py    adds the last trees to the scores, and quantizes the gradients that losses.py computes
grower.py        partitions the rows and builds histograms (tree/histogram); split_search.py finds the best splits
leaf_wise.py     picks the next leaf to split, and writes Newton leaf values to the buffers of round_trees.py
losses.py        replaces those values by a line search, if the loss has a `leaf_update`

The result is the record of boosted_trees.py. Offsets, a loss given as a function and a validation table take part
through starting_scores.py, loss_function.py and validation_rows.py.
"""
