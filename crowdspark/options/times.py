"""How an option gives a moment in time."""

from datetime import UTC, datetime
from typing import Any


def moment(value: Any) -> datetime:
    """An ISO 8601 date or time, in UTC unless it names a zone."""
    try:
        found = datetime.fromisoformat(str(value))
    except ValueError:
        raise ValueError("a date or time such as 2026-03-01 or 2026-03-01T06:00:00Z") from None
    return found.astimezone(UTC) if found.tzinfo else found.replace(tzinfo=UTC)
