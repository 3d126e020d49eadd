"""Copies a run into a warehouse, where readers see whole runs only."""
