"""The expected errors of a run, and the spelling of settings in their messages."""

import re
from typing import get_args

_OPTION = re.compile(
    r"""`manycast [^`]*`|(?<![\w'"/-])--(?P<option>[a-z]+(?:-[a-z]+)*)(?![\w-])"""
    r"""(?: (?P<argument>\w+|'[^']*'|"[^"]*"))?"""
)


class InputError(ValueError):
    """The user's file or settings are invalid. The first line of the message names the cause.

    `parameter` is the Python name of the setting at fault, if there is one, and `value` is the
    value that it received. Messages write a setting as `--batch-size`; an interface that names
    settings differently calls `respell_settings`.
    """

    def __init__(self, message: str, parameter: str | None = None, value: object = None) -> None:
        super().__init__(message)
        self.parameter, self.value = parameter, value


class RunFailedError(RuntimeError):
    """The input was valid, but the run has no results to commit."""


class RunCancelledError(RunFailedError):
    """The run was cancelled or paused through its Prefect server, and committed nothing."""


def respell_settings(message: str) -> str:
    """Respell the command-line options in `message` as the UI form and Python name them.

    `--batch-size` becomes `` `batch_size` ``, and `--gaps zero` becomes `gaps='zero'`. Unknown
    options, quoted text and a `` `manycast ...` `` command are unchanged.
    """
    from schemas.flow_settings import FlowSettings  # pydantic is slow to import
    from schemas.settings import Settings

    fields = Settings.model_fields | FlowSettings.model_fields

    def respell_option(match: re.Match[str]) -> str:
        name, argument = (match["option"] or "").replace("-", "_"), match["argument"] or ""
        if name not in fields:
            return match[0]
        if argument in get_args(fields[name].annotation):
            return f"{name}={argument!r}"
        if argument and not argument[0].islower():  # a number, a quoted value or a placeholder
            return f"{name}={argument}"
        return f"`{name}` {argument}".rstrip()

    return _OPTION.sub(respell_option, message)
