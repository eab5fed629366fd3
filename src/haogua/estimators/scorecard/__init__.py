"""The credit scorecard."""
