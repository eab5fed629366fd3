"""The learning methods: arrays in, records out."""
