"""The workbook download, also under the sandbox header that the server sends."""

import http.server
import threading
import zipfile

import polars as pl
import pytest
from playwright.sync_api import expect
from polars.testing import assert_frame_equal

from tests.reporting.runs import type_query


def download_workbook(page, button_id):
    with page.expect_download() as download:
        page.locator(button_id).press("Enter")
    assert download.value.suggested_filename == "forecasts-run.xlsx"
    path = download.value.path()
    with zipfile.ZipFile(path) as archive:
        assert archive.testzip() is None
        assert b"<f>" not in archive.read("xl/worksheets/sheet1.xml")
    return pl.read_excel(path.read_bytes())


@pytest.fixture
def sandboxed_url(retail_run):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.send_header("Content-Security-Policy", "sandbox allow-scripts allow-downloads")
            self.end_headers()
            self.wfile.write(retail_run.html.encode())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}/report.html"
        server.shutdown()


def test_sandboxed_report_navigates_and_downloads_every_forecast(
    retail_run, sandboxed_url, open_report
):
    page = open_report(sandboxed_url)
    assert page.evaluate("window.origin") == "null"
    type_query(page, "Store 1 Milk")
    page.keyboard.press("Enter")
    expect(page.locator("#series-name")).to_contain_text("Store 1,")
    page.select_option("#series-model", "drift")
    assert page.url.endswith("&model=drift")
    page.go_back()
    assert page.url == sandboxed_url

    workbook = download_workbook(page, "#download")
    expected = retail_run.read_table("forecasts").drop("step")
    assert {"007", "=1+1", "a/b"} <= {*workbook["store"], *workbook["product"]}
    order = ["unique_id", "ds"]
    assert_frame_equal(workbook.sort(order), expected.sort(order), check_column_order=False)


def test_group_and_series_downloads_hold_only_their_rows(retail_run, open_report):
    page = open_report(retail_run, "#key=store&value=007")
    assert download_workbook(page, "#group-download")["store"].to_list() == ["007"] * 18
    page = open_report(retail_run, "#series=South/007/Milk")
    workbook = download_workbook(page, "#series-download")
    assert workbook["unique_id"].to_list() == ["South/007/Milk"] * 6


def test_markup_and_control_characters_in_ids_survive_the_download(shop_copy, open_report):
    replacements = {"shop 1": "bell\x07 _x0041_", "shop 2": "+1", "shop 4": "@A1 😀"}
    for table in ("series", "observations", "forecasts"):
        rows = shop_copy.read_table(table)
        shop_copy.write_table(table, rows.with_columns(pl.col("unique_id").replace(replacements)))
    shop_copy.write_report()
    workbook = download_workbook(open_report(shop_copy), "#download")
    assert set(workbook["unique_id"]) == set(shop_copy.read_table("forecasts")["unique_id"])
