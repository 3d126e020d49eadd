"""`report.html`: one file, built from a run's record and its bounded tables.

Each module makes some sections out of `parts.py`, and `render.py` puts them through one template
that escapes all text. Charts are drawn here as SVG, so the page needs no library to show them.
"""
