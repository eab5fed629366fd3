"""The working of a credit scorecard."""
