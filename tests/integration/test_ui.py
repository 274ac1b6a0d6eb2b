"""The Prefect UI and the results that it links, in a real browser."""

import io
import re

import httpx
import openpyxl
import polars as pl
import pytest
from playwright.sync_api import expect

from tests.integration.support import SPECIAL_IDS, make_sales, read_run_json, read_table
from tests.processes import wait_until

MARKUP = "<img src=x> ![a](x) [b](x) **c** | http://127.0.0.1/d &amp;"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def page(browser, server):
    context = browser.new_context(base_url=server.address)
    context.set_default_timeout(30_000)
    page = context.new_page()
    page.goto("/")
    page.locator("input[type=password]").fill(server.password)
    page.keyboard.press("Enter")
    page.wait_for_url("**/dashboard*")
    yield page
    context.close()


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("form")


def open_form(page, server):
    page.goto(f"/v2/deployments/deployment/{server.get_deployment('any-file')['id']}/run")


def submit_form(page):
    with page.expect_response("**/create_flow_run") as created:
        page.get_by_role("button", name="Submit").click()
    assert created.value.ok, created.value.text()
    return created.value.json()


@pytest.fixture(scope="module")
def run_id(page, server, directory):
    """A completed run that was submitted through the form."""
    sales = pl.concat([make_sales(SPECIAL_IDS), make_sales([MARKUP], months=1)])
    sales.write_csv(directory / "a.csv")
    open_form(page, server)
    page.get_by_role("textbox", name=re.compile("^file ")).fill(str(directory / "a.csv"))
    page.get_by_role("textbox", name=re.compile("^out ")).fill(str(directory / "out"))
    page.get_by_role("spinbutton", name="horizon").fill("4")
    page.get_by_role("spinbutton", name="batch_size").fill("1")
    page.get_by_role("button", name="Select").first.click()
    page.get_by_role("option", name="drift", exact=True).click()
    page.keyboard.press("Escape")
    for model in ("auto", "best"):
        page.get_by_role("button", name=f"Remove {model} tag").click()
    run_id = submit_form(page)["id"]
    assert server.wait_for_final_state(run_id)["type"] == "COMPLETED"
    return run_id


def open_artifact(page, server, run_id, key):
    (artifact,) = (item for item in server.list_records("artifacts", run_id) if item["key"] == key)
    page.goto(f"/v2/artifacts/artifact/{artifact['id']}")
    return page.get_by_role("tabpanel")


def test_form_values_reach_the_run(server, run_id, directory):
    manifest = read_run_json(directory / "out")
    assert (manifest["horizon"], manifest["published"]) == (4, "drift")
    assert "plot" not in str(manifest["notes"])
    assert set(read_table(directory / "out", "series")["unique_id"]) == {*SPECIAL_IDS, MARKUP}
    assert {path.name for path in directory.iterdir()} == {"a.csv", "out"}
    names = {*SPECIAL_IDS[:-1], r"\x1b[2Jx"}
    wait_until(lambda: names <= {task["name"] for task in server.list_records("task_runs", run_id)})


def test_form_accepts_a_users_model(page, server):
    open_form(page, server)
    page.get_by_role("tab", name="Any, such as team.py:name").click()
    page.get_by_role("button", name="Add item").first.click()
    page.get_by_role("textbox").nth(3).fill("team.py:seasonal")
    page.keyboard.press("Tab")
    run = submit_form(page)
    server.api.delete(f"/flow_runs/{run['id']}")
    assert "team.py:seasonal" in run["parameters"]["models"]


def test_artifacts_show_the_results_and_escape_ids(page, server, run_id):
    page.goto(f"/v2/runs/flow-run/{run_id}?tab=Artifacts")
    for text in ("results", "leaderboard", "issues", "scatter-plots", "7 of 7 series fitted"):
        expect(page.get_by_role("tabpanel").get_by_text(text, exact=True)).to_be_visible()
    leaderboard = open_artifact(page, server, run_id, "leaderboard")
    expect(leaderboard.get_by_role("cell", name="drift *")).to_be_visible()
    image = open_artifact(page, server, run_id, "scatter-plots").locator("img").first
    wait_until(lambda: image.evaluate("image => image.naturalWidth") > 500)
    issues = open_artifact(page, server, run_id, "issues")
    expect(issues.get_by_role("cell").filter(has_text=MARKUP).first).to_be_visible()
    assert not re.findall("<(?:img|a|strong) ?.*?>", issues.locator("table").inner_html())
    open_artifact(page, server, run_id, "results").get_by_role(
        "link", name="Open the report"
    ).click()
    expect(page.get_by_role("heading", name="a.csv")).to_be_visible()


def test_one_click_opens_the_report_without_access_to_the_login(page, server, run_id):
    page.goto(f"/v2/runs/flow-run/{run_id}")
    with page.expect_popup() as popup:
        page.get_by_role("link", name="Open the report").click()
    report = popup.value
    expect(report.get_by_role("heading", name="a.csv")).to_be_visible()
    with report.expect_download():  # the report's own script runs, and may download
        report.get_by_role("button", name="Download all forecasts").click()
    read_storage = (
        "() => { try { return localStorage.length } catch (error) { return error.name } }"
    )
    assert report.evaluate(read_storage) == "SecurityError"
    assert (
        report.evaluate("fetch('/api/admin/version').then(r => r.status, () => 'blocked')")
        == "blocked"
    )
    assert report.evaluate("origin") == "null"
    assert server.password.partition(":")[2] not in report.url
    report.close()


def test_one_click_downloads_the_forecasts(page, server, run_id, directory):
    page.goto(f"/v2/runs/flow-run/{run_id}")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download forecasts (Excel)").click()
    assert download.value.suggested_filename == "forecasts.xlsx"
    workbook = openpyxl.load_workbook(io.BytesIO(download.value.path().read_bytes()))
    header, *rows = workbook["forecasts"].values
    expected = read_table(directory / "out", "forecasts")["forecast"].to_list()
    assert [row[header.index("forecast")] for row in rows] == pytest.approx(expected)


def test_results_require_the_password_and_nothing_else_is_served(server, run_id, directory):
    url = f"{server.address}/results/{run_id}"
    signed_query = server.api.post(f"{url}/forecasts.csv").json()
    assert httpx.get(f"{url}/forecasts.csv{signed_query}").text.count("\n") > 20
    unauthorized = [
        httpx.get(f"{url}/"),
        httpx.get(f"{url}/report.html", auth=("manycast", "wrong")),
        httpx.get(f"{url}/report.html{signed_query}"),  # signed for another file
        httpx.get(f"{url}/forecasts.csv{signed_query.replace('expiry=', 'expiry=9')}"),
        httpx.post(f"{url}/report.html"),
    ]
    assert {(response.status_code, "drift" in response.text) for response in unauthorized} == {
        (401, False)
    }
    for name in ("run.json", "..%2F..%2F..%2Fa.csv"):
        assert server.api.get(f"{url}/{name}").status_code == 404
    # Another run cannot claim this directory.
    run = server.get(f"/flow_runs/{run_id}")
    labels = {"manycast.results": run["labels"]["manycast.results"]}
    other = server.post(
        "/flow_runs/", flow_id=run["flow_id"], labels=labels, state={"type": "CANCELLED"}
    )
    assert server.api.get(f"{server.address}/results/{other['id']}/report.html").status_code == 404
