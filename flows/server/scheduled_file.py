"""Define the deployment of `serve --schedule`."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import tzlocal
from prefect.client.schemas.schedules import CronSchedule
from slugify import slugify

from flows.config_file import LOCATION_SETTINGS, read_config, resolve_paths
from flows.preparation import load_dataset
from flows.request import build_request, format_option, get_parameters
from flows.server.deployments import DeploymentDefinition, read_bundled_deployments
from manycast.core.errors import InputError
from manycast.core.locations import expand_variables, find_secrets, strip_credentials
from manycast.storage.default_directory import InputIdentity
from tasks.errors import redact_errors


def define_file_deployment(values: dict[str, Any], cron: str) -> DeploymentDefinition:
    """Return the deployment for the command line's `values`, after reading its input once."""
    schedule = {"cron": cron, "timezone": tzlocal.get_localzone_name() or "UTC"}
    try:
        CronSchedule.model_validate(schedule)
    except ValueError:
        raise InputError(
            f"--cron cannot be {cron!r}. Give minute, hour, day, month and weekday, "
            "such as '30 7 * * 1' for Mondays at 7:30."
        ) from None
    request = build_request("run", values)
    with redact_errors(request.list_locations()):
        load_dataset(request)
    parameters = request.get_values(values)
    identity = request.identify_input()
    names = identity.list_names()
    if config := parameters.get("config"):
        _check_config_overrides(parameters)
        # Each config file has its own deployment, also if two of them read one input.
        identity = InputIdentity(config, query=identity.compute_id() if "file" in values else "")
        names = [names[0], *(f"{names[0]}-{name}" for name in identity.list_names())]
    elif not request.flow_settings.out:
        parameters["out"] = request.resolve_output_location()
    parameters = resolve_paths(parameters, Path.cwd())

    template = next(d for d in read_bundled_deployments() if d.entrypoint == "flows.run.run")
    return replace(
        template,
        names=[slugify(f"scheduled {name}", allow_unicode=True) for name in names],
        parameters={
            name: _move_secrets_to_environment(value) if name in LOCATION_SETTINGS else value
            for name, value in parameters.items()
        },
        schedules=[schedule],
        input_id=identity.compute_id(portable=False),
        source=strip_credentials(parameters.get("file") or parameters["config"]),
    )


def _check_config_overrides(parameters: dict[str, Any]) -> None:
    """A deployment run cannot distinguish a parameter set to its default from an unset one."""
    fields = get_parameters("run")
    for name, configured in read_config(parameters["config"], fields).items():
        if name in parameters and parameters[name] == fields[name].default != configured:
            raise InputError(
                f"In a schedule, {format_option(name)} cannot restore the default "
                f"{parameters[name]!r}. Remove {name} from {parameters['config']}."
            )


def _move_secrets_to_environment(value: Any) -> Any:
    """Replace a URL that has credentials with a reference to a variable that runs inherit."""
    if isinstance(value, list):
        return [_move_secrets_to_environment(item) for item in value]
    if not isinstance(value, str) or not find_secrets(value):
        return value
    variable = f"MANYCAST_URL_{InputIdentity(value).compute_id().upper()}"
    os.environ[variable] = expand_variables(value)
    return f"${{{variable}}}"
