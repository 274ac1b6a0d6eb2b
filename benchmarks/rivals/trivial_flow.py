"""One task that does nothing, on Prefect's temporary server: the floor for any flow."""

from prefect import flow, task


@task
def do_nothing() -> None:
    pass


@flow
def run_empty_flow() -> None:
    do_nothing()


if __name__ == "__main__":
    run_empty_flow()
