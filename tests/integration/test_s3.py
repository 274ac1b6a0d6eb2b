import json

import polars as pl
import pytest

from manycast import InputError
from tests.integration.random_kills import check_run
from tests.integration.support import make_sales


def test_runs_in_s3_are_complete_and_compared(run_flow, s3, bucket, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for months in (30, 31):
        s3.pipe_file(f"{bucket}/a.csv", make_sales(months=months).write_csv().encode())
        run_flow(file=f"{bucket}/a.csv", out=f"{bucket}/out")
    assert list(tmp_path.iterdir()) == []
    s3.get(f"{bucket}/out/", f"{tmp_path}/", recursive=True)
    assert {path.name for path in tmp_path.iterdir()} == {"latest", "latest.json", "runs"}
    _, second = sorted(check_run(run) for run in (tmp_path / "runs").iterdir())
    assert json.loads((tmp_path / "latest.json").read_text()) == {"run_id": second}
    assert check_run(tmp_path / "latest") == second
    assert len(pl.read_parquet(tmp_path / "latest/track_record.parquet")) == 2


def test_signature_of_a_url_with_a_space_is_not_stored(server, run_flow, s3, bucket, tmp_path):
    def get_stored_text():
        run = server.get_last_run()
        records = [
            server.list_records(name, run["id"]) for name in ("task_runs", "artifacts", "logs")
        ]
        assert records[2]
        return json.dumps([run, records, (tmp_path / "latest/run.json").read_text()])

    s3.pipe_file(f"{bucket}/my sales.csv", make_sales().write_csv().encode())
    url = s3.url(f"{bucket}/my sales.csv").replace("%20", " ")
    assert "Signature" in url
    run_flow(file=url, out=tmp_path)
    assert "Signature" not in get_stored_text()
    with pytest.raises(InputError, match="my absent") as raised:
        run_flow(file=url.replace("sales", "absent"), out=tmp_path)
    assert "Signature" not in get_stored_text() + str(raised.value)
