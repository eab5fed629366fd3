"""The workloads. Each file has a list `ROWS`."""
