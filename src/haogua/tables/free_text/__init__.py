"""Free text: which columns hold it, its words and n-grams, and the features that a model makes of them."""
