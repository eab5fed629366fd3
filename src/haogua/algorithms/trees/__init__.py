"""The tree engine: bins, split search, growers, flat trees and prediction."""
