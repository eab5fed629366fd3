"""CART, ID3 and C4.5 with exact split search, and their pruning."""
