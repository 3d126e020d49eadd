"""The contracts of the input and output tables, read from `schemas/`."""
