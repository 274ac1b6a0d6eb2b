"""The commands that do not use Prefect."""

import tempfile
from pathlib import Path

from flows.cli.parser import CommandParser
from flows.commands import COMMANDS
from flows.request import build_request, get_parameters
from manycast.core.errors import InputError
from manycast.core.locations import expand_variables, strip_credentials
from schemas.read_settings import ReadSettings
from tasks.errors import redact_errors
from tasks.text import escape_controls, escape_lines


def run_check_command(arguments: list[str]) -> None:
    parser = CommandParser("check", COMMANDS["check"])
    parser.add_argument(
        "--to",
        metavar="LONG.parquet",
        type=Path,
        help="Also write unique_id, ds and y as read, with gaps unfilled.",
    )
    fields = get_parameters("run")
    parser.add_fields(
        {name: fields[name] for name in ("file", "config", *ReadSettings.model_fields)}
    )
    values = parser.parse_values(arguments)
    target = values.pop("to")
    request = build_request("run", values)
    if target and target.suffix != ".parquet":
        raise InputError(f"--to writes Parquet, so {target} must end in .parquet.")
    if target and target.resolve() == Path(request.input_location).resolve():
        raise InputError(f"--to would overwrite the input, {target}. Choose another name.")

    from manycast.readers import describe_dataset, to_long_table

    with redact_errors(request.list_locations()):
        dataset = request.read_dataset()
    print(escape_lines(describe_dataset(dataset)))
    if target:
        table = to_long_table(dataset)
        try:
            table.write_parquet(target, mkdir=True)
        except OSError as error:
            raise InputError(f"Cannot write {target}: {error}") from error
        print(escape_controls(f"Wrote {len(table):,} rows to {target}."))


def run_models_command(arguments: list[str]) -> None:
    CommandParser("models", COMMANDS["models"]).parse_values(arguments)

    from flows.cli.terminal import print_models
    from manycast.pipeline.model_lookup import get_named_models

    print_models(get_named_models())


def run_export_command(arguments: list[str]) -> None:
    parser = CommandParser("export", COMMANDS["export"])
    parser.add_argument(
        "run",
        metavar="DIR",
        help="An output directory, for its latest run, or one run's directory.",
    )
    target_help = "A .xlsx or .csv path, or a database URL."
    parser.add_argument("targets", metavar="TARGET", nargs="*", help=target_help)
    parser.add_argument("--export", metavar="TARGET", action="append", default=[], help=target_help)
    values = parser.parse_values(arguments)
    location, *targets = map(
        expand_variables, [values["run"], *values["targets"], *values["export"]]
    )
    if not targets:
        parser.error("no TARGET is given")

    from manycast.storage.export import export_run, validate_target
    from manycast.storage.factory import open_stored_run

    with redact_errors([location, *targets]), tempfile.TemporaryDirectory() as download_directory:
        for target in targets:
            validate_target(target)
        run = open_stored_run(location, Path(download_directory))
        for target in targets:
            export_run(run, target)
            print(escape_controls(f"Exported {run.manifest.run_id} to {strip_credentials(target)}"))


def run_prune_command(arguments: list[str]) -> None:
    parser = CommandParser("prune", COMMANDS["prune"])
    parser.add_argument("out", metavar="DIR", help="The directory or URL that was given as --out.")
    parser.add_argument("--keep", metavar="N", type=int, required=True, help="Runs to keep.")
    values = parser.parse_values(arguments)
    if values["keep"] < 1:
        raise InputError(f"--keep must be at least 1; got {values['keep']}.")

    from manycast.storage.factory import open_store

    store = open_store(expand_variables(values["out"]))
    if not store.list_run_ids():
        raise InputError(
            f"There are no runs in {store.location}. Give the directory that contains runs/."
        )
    deleted_run_ids = store.prune_runs(values["keep"])
    print(f"Runs deleted: {len(deleted_run_ids)}. Runs kept: {len(store.list_run_ids())}.")
