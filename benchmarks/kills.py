"""Run the random-kill test with many kills.

python -m benchmarks.kills [--kills 50] [--seed 0]
"""

import argparse
import os
import tempfile
from pathlib import Path

from tests.integration.random_kills import kill_runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        os.environ["PREFECT_HOME"] = f"{directory}/prefect"
        kill_runs(Path(directory, "results"), options.kills, options.seed)
    print(f"{options.kills} kills: no run lost or partly committed, and no orphaned process.")


if __name__ == "__main__":
    main()
