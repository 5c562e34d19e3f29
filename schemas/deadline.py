"""When a run has to end: after a span, at a time of day, or at a date and time."""

import re
from datetime import UTC, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo, available_timezones

_SPAN = re.compile(r"(?:(\d{1,4}(?:\.\d+)?) *h)? *(?:(\d{1,6}) *m(?:in)?)? *(?:(\d{1,7}) *s)?", re.IGNORECASE)
_CLOCK = re.compile(r"(\d\d?):(\d\d)(?::(\d\d))?(?: +(\S+))?")
_FORMS = "give a time of day (06:00, or 06:00 Europe/Berlin), a span (8h, 1h30m) or an ISO date and time"


def deadline_after(start: datetime, text: str) -> datetime:
    """In UTC. A time without a zone is this machine's. Raises ValueError, with advice, for any other text."""
    text = text.strip()
    if text and (span := _SPAN.fullmatch(text)):
        hours, minutes, seconds = (float(part or 0) for part in span.groups())
        if not (hours or minutes or seconds):
            raise ValueError("it leaves no time")
        return start.astimezone(UTC) + timedelta(hours=hours, minutes=minutes, seconds=seconds)
    clock = _CLOCK.fullmatch(text)
    zone = _zone(clock[4]) if clock and clock[4] else None
    try:
        if not clock:
            datetime.strptime(text[:10], "%Y-%m-%d")  # ISO also allows bare digits, which mean something else here
            return datetime.fromisoformat(text).astimezone(UTC)
        of_day = time(int(clock[1]), int(clock[2]), int(clock[3] or 0), tzinfo=zone)
    except (ValueError, OverflowError):
        raise ValueError(_FORMS) from None
    # By the calendar, since a night in which the clocks change is an hour longer or shorter.
    today = start.astimezone(zone).date()
    moments = (datetime.combine(day, of_day).astimezone(UTC) for day in (today, today + timedelta(days=1)))
    return next(moment for moment in moments if moment > start)


def _zone(name: str) -> tzinfo:
    known = {each.lower(): each for each in available_timezones()}
    if name.lower() not in known:
        raise ValueError(f"{name} is not a time zone such as UTC or Europe/Berlin")
    return ZoneInfo(known[name.lower()])
