"""Errors that name settings as Python does."""

from collections.abc import Iterator
from contextlib import contextmanager

from manycast.core.errors import InputError, RunFailedError, respell_settings


@contextmanager
def respell_errors() -> Iterator[None]:
    """Respell command-line options as keyword arguments in an expected error's message."""
    try:
        yield
    except (InputError, RunFailedError) as error:
        error.args = (respell_settings(str(error)),)
        raise
