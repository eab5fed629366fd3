"""Using a fitted model on new tables: predictions, evaluation and drift."""
