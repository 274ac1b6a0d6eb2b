"""The input of data/format_1.tar.xz, which holds two runs of release 0.1.0.

With `write_input("sales.csv", 30)` and then 31 months, they were made by
`manycast run sales.csv --models naive --horizon 3 --no-report`; the first also had `--level 50`.
"""

import csv
from pathlib import Path

ARCHIVE = Path(__file__).with_name("data") / "format_1.tar.xz"
KEYS = [("North", "007"), ("North", "a/b"), ("Zürich", "007"), ("Zürich", "x\\y"), ("", "007")]


def write_input(path, months):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["store", "product", "month", "units"])
        for index, key in enumerate(KEYS):
            for month in range(months):
                day = f"{2020 + month // 12}-{month % 12 + 1:02}-01"
                writer.writerow([*key, day, 100 * (index + 1) + month])
