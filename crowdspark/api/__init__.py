"""The Python calls. Import them from `crowdspark`."""
