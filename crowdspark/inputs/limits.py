"""Limits on inputs. They lie well above real use, and make a wrong file fail fast."""

MAX_CELL_BYTES = 8 << 20
MAX_JSON_DEPTH = 100
MAX_JSON_RECORD_BYTES = 256 << 20
MAX_WORKBOOK_BYTES = 512 << 20
MAX_CLASSES = 20_000
