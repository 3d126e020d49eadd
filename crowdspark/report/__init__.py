"""A finished run, for people: scored against the truth, explained, exported and drawn."""
