"""Packed labels: the only form of the data that a model sees."""
