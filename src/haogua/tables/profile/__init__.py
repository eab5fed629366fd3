"""What a table holds, as numbers: each column, what repeats, and what goes with the target."""
