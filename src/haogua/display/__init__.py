"""The blocks that explanations and reports are made of, and their rendering as text, HTML and data."""
