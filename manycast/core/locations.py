"""Paths and URLs that users give, and the credentials in them."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from manycast.core.errors import InputError

_URL_IN_TEXT = re.compile(r"\b[a-z][\w+.-]*://\S*?(?=['\").,;:]*(?:\s|$))", re.IGNORECASE)
_QUERY_PARAMETER = re.compile(r"""[?&][\w.%-]+=[^\s'"]*""")
_CHAIN_SEPARATOR = re.compile(r"::(?=[\w+]+://)")
_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}")
DATABASE_SCHEME = re.compile(r"(sqlite|duckdb|postgres)(?:ql)?(?:\+\w+)?://")
_EMBEDDED_DATABASE = re.compile(r"((?:sqlite|duckdb)(?:\+\w+)?:///)(.+)")
# Query parameters that authenticate a request, as opposed to selecting the data.
_AUTHENTICATION_PARAMETER = re.compile(
    r"sig|token|key|secret|pass|pwd|auth|credential|expires|policy|^x-(amz|goog)-"
    r"|^s([eiprstv]|pr|rt|ip|dd|k[estv]|k[ot]id)$",  # an Azure shared access signature
    re.IGNORECASE,
)
_MIN_SECRET_LENGTH = 4  # a shorter string also matches unrelated text


@dataclass(frozen=True)
class _SplitURL:
    public: str  # scheme, host and path
    login: str
    query: str


def is_url(location: str) -> bool:
    return "://" in location


def _split_url(url: str) -> _SplitURL:
    scheme, _, remainder = url.partition("://")
    # Brackets are masked, since `urlsplit` would require an IPv6 address between them.
    masked = re.sub(r"[^!-Z^-~]", "_", remainder)
    parts = urlsplit(f"//{masked}", allow_fragments=False)
    login_end = parts.netloc.rfind("@")
    host = parts.netloc[login_end + 1 :]
    if ":" in host and not remainder[login_end + 1 :].startswith("["):
        # What looks like a port may be the start of a password with an unescaped "/" or "?".
        login_end = (parts.netloc + parts.path).rfind("@")
        if login_end < 0 and not host.rpartition(":")[2].isdigit():
            login_end = masked.rfind("@")
    public, _, query = remainder[login_end + 1 :].partition("?")
    return _SplitURL(f"{scheme}://{public}", remainder[: max(login_end, 0)], query)


def _split_chain(location: str) -> list[_SplitURL]:
    """Split each URL of an fsspec chain, such as `zip://a.csv::s3://bucket/b.zip`."""
    return [
        _split_url(link) if is_url(link) else _SplitURL(link, "", "")
        for link in _CHAIN_SEPARATOR.split(location)
    ]


def strip_credentials(location: str) -> str:
    """Return one path or URL without its login and its query string, which may be a signature."""
    return "::".join(url.public for url in _split_chain(location))


def strip_nested_credentials(value: Any) -> Any:
    """Apply `strip_credentials` to every string in nested dictionaries and lists."""
    if isinstance(value, dict):
        return {key: strip_nested_credentials(item) for key, item in value.items()}
    if isinstance(value, list):
        return [strip_nested_credentials(item) for item in value]
    if isinstance(value, str) and is_url(value):
        is_location = re.match(r"[\w+.:-]+://", value)
        return strip_credentials(value) if is_location else redact_message(value)
    return value


def find_secrets(location: str, known_parameters_only: bool = False) -> list[str]:
    """Return the passwords, tokens and query values that `location` spells out.

    A `${VARIABLE}` reference is not a secret. With `known_parameters_only`, a query value counts
    only if its parameter has the name of a credential.
    """
    secrets = []
    for url in _split_chain(location):
        user, _, password = url.login.partition(":")
        secrets.append(password or (user if url.public.startswith("http") else ""))
        for name, value in parse_qsl(url.query, keep_blank_values=True):
            if not known_parameters_only or _AUTHENTICATION_PARAMETER.search(name):
                secrets.append(value or name)
    return [secret for secret in secrets if _VARIABLE.sub("", secret)]


def redact_message(message: str, locations: Iterable[str] = ()) -> str:
    """Remove the credentials of every URL in `message`.

    The secrets of `locations` are also removed where a library quotes them outside a URL.
    """
    for location in filter(is_url, locations):
        message = message.replace(location, strip_credentials(location))
        for secret in find_secrets(location, known_parameters_only=True):
            if len(secret) >= _MIN_SECRET_LENGTH:
                for spelling in (secret, unquote(secret), quote(secret, safe="")):
                    message = re.sub(rf"(?<!\w){re.escape(spelling)}(?!\w)", "***", message)
    lines = []
    for line in message.split("\n"):
        line = _URL_IN_TEXT.sub(lambda match: strip_credentials(match[0]), line)
        # A space in the path ends the match above before the query string.
        before, separator, after = line.partition("://")
        lines.append(before + separator + _QUERY_PARAMETER.sub("", after))
    return "\n".join(lines)


def get_data_selectors(location: str) -> list[tuple[str, str]]:
    """Return the query parameters of `location` that select data and do not authenticate."""
    parameters = (pair for url in _split_chain(location) for pair in parse_qsl(url.query))
    return sorted(pair for pair in parameters if not _AUTHENTICATION_PARAMETER.search(pair[0]))


def expand_variables(location: str, keep_unset: bool = False) -> str:
    """Replace each `${NAME}` with that environment variable, percent-encoded within a login."""

    def get_value(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            if keep_unset:
                return match[0]
            raise InputError(f"The environment variable {match[1]} is not set.")
        is_in_login = re.search(r"://[^/]*$", location[: match.start()]) and re.match(
            r"[^/]*@", location[match.end() :]
        )
        return quote(os.environ[match[1]], safe="") if is_in_login else os.environ[match[1]]

    return _VARIABLE.sub(get_value, location)


def split_local_path(location: str) -> tuple[str, str]:
    """Return `(prefix, path)` for a local file or an embedded database, else `(location, "")`."""
    if match := _EMBEDDED_DATABASE.fullmatch(location):
        return match[1], match[2]
    location = location.removeprefix("file://")
    return (location, "") if is_url(location) else ("", location)


def make_absolute(location: str, base_directory: Path) -> str:
    """Resolve a relative path, also that of an embedded database, against `base_directory`."""
    prefix, path = split_local_path(location)
    if not path or _VARIABLE.match(path):
        return location
    return prefix + os.path.normpath(base_directory / Path(path).expanduser())


def get_file_name(location: str) -> str:
    return PurePosixPath(strip_credentials(location)).name


def get_user_cache_directory() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "manycast"
