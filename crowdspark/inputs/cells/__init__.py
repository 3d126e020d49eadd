"""Cells: columns of any type become text forms, numbers, times and tags."""
