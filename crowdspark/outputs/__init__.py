"""From a fit to a run: its tables, its saved model and its record, written and read back."""
