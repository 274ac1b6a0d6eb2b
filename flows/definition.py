"""Define a Prefect flow whose flat parameters, and so its form in the UI, are the settings."""

from collections.abc import Mapping
from contextvars import ContextVar
from inspect import Parameter, Signature
from typing import Annotated, Any, Literal

from prefect import Flow, get_client
from prefect.client.schemas import State
from prefect.runtime import flow_run
from prefect.states import Cancelled, Failed
from pydantic import Field
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from flows.body import RunOutcome, execute_run
from flows.commands import COMMANDS
from flows.preparation import PREPARED_RUN, PreparedRun
from flows.request import build_request, get_parameters
from manycast.core.errors import InputError, RunCancelledError, RunFailedError, respell_settings
from manycast.core.locations import find_secrets, strip_nested_credentials
from manycast.execution.process_pool import ProcessPool
from manycast.pipeline.model_lookup import get_named_models
from tasks.errors import redact_errors
from tasks.text import escape_lines

# Prefect fills in defaults before the body runs. These are the names that a Python caller gave.
_EXPLICIT_NAMES: ContextVar[frozenset[str]] = ContextVar("explicit_names", default=frozenset())


class _ForecastFlow(Flow[..., Any]):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        with _EXPLICIT_NAMES.set(frozenset(kwargs)):
            return super().__call__(*args, **kwargs)

    def serialize_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """Return what the server stores. Prefect's method also spends 0.2 s importing FastAPI."""
        return dict(strip_nested_credentials(to_jsonable_python(parameters, fallback=str)))


def define_flow(command: str) -> Flow[..., Any]:
    """Return the flow `flows.<command>.<command>`."""

    def run_flow(**values: Any) -> RunOutcome | State[Any]:
        return _run_to_final_state(command, values)

    parameters = [_make_parameter(*item) for item in get_parameters(command).items()]
    run_flow.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    run_flow.__name__ = run_flow.__qualname__ = command
    run_flow.__module__ = f"flows.{command}"
    return _ForecastFlow(
        run_flow,
        name=f"manycast-{command}",
        description=COMMANDS[command],
        validate_parameters=False,  # `build_request` validates, with shorter messages
        persist_result=False,
    )


def _make_parameter(name: str, field: FieldInfo) -> Parameter:
    annotation: Any = field.annotation
    if name == "models":  # the form has a tab for each member of the union
        built_in: Any = list[Literal[tuple(get_named_models())]]  # type: ignore[misc]
        annotation = (
            Annotated[built_in, Field(title="Built-in")]
            | Annotated[list[str], Field(title="Any, such as team.py:name")]
        )
    constraints = field.metadata if annotation in (int, float) else []
    description = respell_settings((field.description or "").removesuffix(" Repeatable."))
    return Parameter(
        name,
        Parameter.KEYWORD_ONLY,
        default=field.default,
        annotation=Annotated[annotation, *constraints, Field(description=description)],
    )


def _run_to_final_state(command: str, values: Mapping[str, Any]) -> RunOutcome | State[Any]:
    prepared = PREPARED_RUN.get()
    try:
        with redact_errors():
            return execute_run(prepared) if prepared else _prepare_and_execute(command, values)
    except (InputError, RunFailedError) as error:
        message = respell_settings(str(error))
        if not prepared:  # only the command line spells settings as options
            error.args = (message,)
        # Returned and not raised, so that the message is the cause and no traceback is logged.
        make_state = Cancelled if isinstance(error, RunCancelledError) else Failed
        return make_state(message=escape_lines(message), data=error)


def _prepare_and_execute(command: str, values: Mapping[str, Any]) -> RunOutcome:
    _erase_stored_secrets(values)
    fields = get_parameters(command)
    explicit_values = {
        name: value
        for name, value in values.items()
        if name in _EXPLICIT_NAMES.get() or value != fields[name].default
    }
    request = build_request(command, explicit_values)
    with ProcessPool(request.settings.workers) as pool:
        return execute_run(PreparedRun(request, pool))


def _erase_stored_secrets(values: Mapping[str, Any]) -> None:
    """Overwrite the flow run's parameters if a password or signature was typed into the form."""
    items = (
        item
        for value in values.values()
        for item in (value if isinstance(value, list) else [value])
    )
    if any(
        isinstance(item, str) and find_secrets(item, known_parameters_only=True) for item in items
    ):
        stripped = strip_nested_credentials(to_jsonable_python(values, fallback=str))
        with get_client(sync_client=True) as client:
            client.update_flow_run(flow_run.id, parameters=stripped)
