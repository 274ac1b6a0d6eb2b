"""Escape users' text for a terminal, a log or Markdown."""

import re

_CONTROL_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]<>|&#~!$]")
# Markdown autolinks a URL or an e-mail address even if it is escaped, unless a comment splits it.
_AUTOLINK_BOUNDARY = re.compile(r"(?=://)|(?<=\S)(?=@)|(?<=www)(?=\.)", re.IGNORECASE)


def escape_controls(text: str) -> str:
    """Return `text` on one line, with control characters as escape sequences."""
    return _CONTROL_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], text)


def escape_markdown(text: str) -> str:
    """Return `text` such that Markdown renders no tags, links, images or table cells from it."""
    escaped = _MARKDOWN_SYNTAX.sub(lambda match: f"\\{match[0]}", escape_controls(text))
    return _AUTOLINK_BOUNDARY.sub("<!---->", escaped)


def escape_lines(text: str) -> str:
    return "\n".join(map(escape_controls, text.split("\n")))
