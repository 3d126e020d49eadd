"""Readers: each kind of file or table becomes parts, whose rows are read as they stand."""
