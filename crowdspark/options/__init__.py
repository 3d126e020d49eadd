"""Every option, declared once for the command line, the TOML file and the Python call."""
