"""Calendars that map dates to period numbers, with date parsing and calendar inference."""

from manycast.calendars.calendar import Calendar

__all__ = ["Calendar"]
