"""The summary that a model keeps of its training columns, for detecting data drift and out-of-range inputs."""
