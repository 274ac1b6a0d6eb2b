"""Translate each expected error into one message that is safe to log."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from manycast.core.errors import InputError, RunFailedError
from manycast.core.locations import redact_message

EXPECTED_ERRORS = (InputError, RunFailedError, OSError)


@contextmanager
def redact_errors(locations: Iterable[str] = ()) -> Iterator[None]:
    """Re-raise an expected error without credentials, and an OSError as a RunFailedError.

    The cause is dropped, since a library's message may quote one of `locations` in full.
    """
    try:
        yield
    except (InputError, RunFailedError) as error:
        error.args = (redact_message(str(error), locations),)
        error.__context__ = None
        raise error from None
    except OSError as error:
        raise RunFailedError(redact_message(str(error), locations)) from None
