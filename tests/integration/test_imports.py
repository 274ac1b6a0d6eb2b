import subprocess
import sys

import pytest

from tests.processes import ROOT


@pytest.mark.parametrize("arguments", [["check", "data/beer_sales.csv"], ["models"], ["--help"]])
def test_commands_that_do_not_fit_skip_the_slow_imports(arguments):
    command = [sys.executable, "-X", "importtime", "-c", "from flows.cli import main; main()"]
    result = subprocess.run(
        [*command, *arguments], cwd=ROOT, capture_output=True, text=True, check=True
    )
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "flows.cli" in imported
    assert not imported & {"prefect", "statsforecast", "sklearn", "matplotlib"}
