"""Create the deployments of `serve`, and update them without overwriting edits made in the UI."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from uuid import UUID

import yaml
from filelock import FileLock
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.actions import DeploymentUpdate, WorkPoolCreate
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import CronSchedule
from prefect.exceptions import ObjectAlreadyExists
from prefect.flows import load_flow_from_entrypoint
from prefect.settings import get_current_settings
from prefect.types.entrypoint import EntrypointType
from prefect.utilities.callables import parameter_schema
from prefect.workers.process import ProcessWorker

import manycast
from flows.server.login import write_private_file
from manycast.core.errors import InputError
from manycast.core.locations import strip_credentials
from manycast.storage.default_directory import InputIdentity

WORK_POOL = "manycast"
# By deployment name: the `parameters`, `schedules`, `input_id` and `source` last applied.
type AppliedDefinitions = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class DeploymentDefinition:
    names: list[str]  # in order of preference; another input may have the first
    entrypoint: str
    job_variables: dict[str, Any]
    parameters: dict[str, Any] = field(default_factory=dict)
    schedules: list[dict[str, str]] = field(default_factory=list)  # `cron` and `timezone`
    input_id: str = ""  # only for `--schedule`
    source: str = ""  # the scheduled file, without credentials


def read_bundled_deployments() -> list[DeploymentDefinition]:
    """Return the deployments of `prefect.yaml`."""
    package = Path(manycast.__file__).parent
    wheel_path, checkout_path = package / "bundled/prefect.yaml", package.parent / "prefect.yaml"
    text = (wheel_path if wheel_path.exists() else checkout_path).read_text(encoding="utf-8")
    return [
        DeploymentDefinition(
            [entry["name"]],
            entry["entrypoint"],
            entry["work_pool"]["job_variables"],
            entry.get("parameters", {}),
            entry.get("schedules", []),
        )
        for entry in yaml.safe_load(text)["deployments"]
    ]


def apply_deployments(definitions: list[DeploymentDefinition]) -> None:
    """Create each deployment, or apply what changed in its definition since the last start."""
    # A worker would create the pool itself, but would request the template from GitHub.
    template = ProcessWorker.get_default_base_job_template()
    pool = WorkPoolCreate(name=WORK_POOL, type=ProcessWorker.type, base_job_template=template)
    with get_client(sync_client=True) as client, _open_applied_definitions() as applied:
        with suppress(ObjectAlreadyExists):
            client.create_work_pool(pool)
        existing = _read_deployments(client)
        for definition in definitions:
            name = _choose_name(definition, existing, applied)
            if name in existing:
                _merge_definition(client, existing[name], definition, applied.get(name))
            else:
                # A bundled deployment that the user deleted returns without its schedules.
                was_deleted = name in applied and not definition.input_id
                _create_deployment(name, definition, with_schedules=not was_deleted)
            keys = ("parameters", "schedules", "input_id", "source")
            applied[name] = {key: getattr(definition, key) for key in keys}
        # The form of every deployment follows this release's settings.
        entrypoints = {definition.entrypoint for definition in definitions}
        for deployment in existing.values():
            if deployment.entrypoint in entrypoints:
                _update_form(client, deployment)


def describe_deployments() -> list[str]:
    """Return a line per deployment, including those of earlier starts, which remain scheduled."""
    with get_client(sync_client=True) as client, _open_applied_definitions() as applied:
        deployments = _read_deployments(client)
    lines = []
    for name, deployment in sorted(deployments.items()):
        schedules = [
            f"'{entry.schedule.cron}' {entry.schedule.timezone}"
            if isinstance(entry.schedule, CronSchedule)
            else "a schedule"
            for entry in deployment.schedules
            if entry.active and not deployment.paused
        ]
        source = deployment.parameters.get("file") or deployment.parameters.get("config") or ""
        if source.startswith("${"):
            source = applied.get(name, {}).get("source", source)
        line = f"Deployment: {name}, on {' and '.join(schedules) or 'request'}"
        lines.append(f"{line}, for {strip_credentials(source)}" if source else line)
        variables = re.findall(r"\$\{(MANYCAST_URL_\w+)\}", json.dumps(deployment.parameters))
        if not os.environ.keys() >= {*variables}:
            lines.append(f"Warning:    {name} needs its URL's credentials. Repeat its --schedule.")
    return lines


@contextmanager
def _open_applied_definitions() -> Iterator[AppliedDefinitions]:
    path = get_current_settings().home / "manycast-deployments.json"
    with FileLock(path.with_suffix(".lock")):
        applied = json.loads(path.read_bytes()) if path.exists() else {}
        try:
            yield applied
        finally:
            write_private_file(path, json.dumps(applied, indent=2))


def _read_deployments(client: SyncPrefectClient) -> dict[str, DeploymentResponse]:
    deployments: list[DeploymentResponse] = []
    while page := client.read_deployments(offset=len(deployments)):
        deployments += page
    return {item.name: item for item in deployments if item.work_pool_name == WORK_POOL}


def _choose_name(
    definition: DeploymentDefinition,
    existing: dict[str, DeploymentResponse],
    applied: AppliedDefinitions,
) -> str:
    """Return the name of the deployment of the same input, or else the first unused name."""
    if not definition.input_id:
        return definition.names[0]
    for name in filter(existing.__contains__, definition.names):
        stored_file = InputIdentity(existing[name].parameters.get("file") or "")
        stored_id = applied.get(name, {}).get("input_id") or stored_file.compute_id(portable=False)
        if stored_id == definition.input_id:
            return name
    if name := next((name for name in definition.names if name not in existing), ""):
        return name
    raise InputError(f"The deployment {definition.names[-1]} belongs to another input. Delete it.")


def _create_deployment(name: str, definition: DeploymentDefinition, with_schedules: bool) -> None:
    flow: Any = load_flow_from_entrypoint(definition.entrypoint)
    schedules = definition.schedules if with_schedules else []
    flow.to_deployment(
        name,
        parameters=definition.parameters,
        schedules=[CronSchedule.model_validate(schedule) for schedule in schedules],
        work_pool_name=WORK_POOL,
        job_variables=definition.job_variables,
        entrypoint_type=EntrypointType.MODULE_PATH,
    ).apply()


def _merge_definition(
    client: SyncPrefectClient,
    deployment: DeploymentResponse,
    definition: DeploymentDefinition,
    previous: dict[str, Any] | None,
) -> None:
    """Three-way merge: apply the differences between `previous` and `definition`."""
    stored_schedules: dict[UUID, dict[str, Any]] = {
        entry.id: {"cron": entry.schedule.cron, "timezone": entry.schedule.timezone}
        for entry in sorted(deployment.schedules, key=lambda entry: str(entry.created))
        if isinstance(entry.schedule, CronSchedule)
    }
    if previous is None:  # created by release 0.1.0, or by `prefect deploy`
        if not definition.input_id:
            return
        previous = {"parameters": {}, "schedules": list(stored_schedules.values())[:1]}

    old, new = previous["parameters"], definition.parameters
    parameters = {
        name: value
        for name, value in deployment.parameters.items()
        if name in new or name not in old
    }
    parameters |= {name: value for name, value in new.items() if old.get(name) != value}
    if parameters != deployment.parameters:
        _update_form(client, deployment)  # the server validates parameters against the form
        client.update_deployment(deployment.id, DeploymentUpdate(parameters=parameters))

    if previous["schedules"] != definition.schedules:
        for schedule_id, schedule in stored_schedules.items():
            if schedule in previous["schedules"] and schedule not in definition.schedules:
                client.delete_deployment_schedule(deployment.id, schedule_id)
        for schedule in definition.schedules:
            if schedule not in stored_schedules.values():
                active_schedule: Any = (CronSchedule.model_validate(schedule), True)
                client.create_deployment_schedules(deployment.id, [active_schedule])


def _update_form(client: SyncPrefectClient, deployment: DeploymentResponse) -> None:
    flow: Any = load_flow_from_entrypoint(str(deployment.entrypoint))
    schema = parameter_schema(flow).model_dump_for_openapi()
    if schema != deployment.parameter_openapi_schema:
        update = DeploymentUpdate.model_validate({"parameter_openapi_schema": schema})
        client.update_deployment(deployment.id, update)
