"""Which items need another label, from whom, and when to stop."""
