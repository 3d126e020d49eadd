"""Checks of inputs and of finished runs, with Great Expectations."""
