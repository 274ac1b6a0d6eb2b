import numpy as np
import polars as pl
import pytest

from tests.reporting.runs import SPECIAL_IDS, make_panel, make_seasonal_series, run_forecast

STORE_LEVELS = {"Store 1": 100, "Store 10": 900, "Zürich": 300, "007": 50}
PRODUCT_FACTORS = {"Milk": 1.0, "a/b": 2.0, "=1+1": 0.5}


@pytest.fixture(scope="session")
def shop_run(tmp_path_factory):
    """Twelve shops, ids with special characters, and a stale series. Two series are plotted."""
    ids = [f"shop {i}" for i in range(12)] + SPECIAL_IDS
    values = {
        unique_id: make_seasonal_series(60, level=100 * (i + 1), seed=i)
        for i, unique_id in enumerate(ids)
    }
    values["shop 3"][-6:] *= 3
    values["closed"] = make_seasonal_series(30)
    # Polars reads brackets in a path as a glob by default.
    directory = tmp_path_factory.mktemp("shops") / "run [1]"
    plotted_ids = [SPECIAL_IDS[2], SPECIAL_IDS[4]]
    run = run_forecast(make_panel(values), directory, publish="seasonal_naive", plot=plotted_ids)
    run.manifest.title = SPECIAL_IDS[0]
    run.write_report()
    return run


@pytest.fixture(scope="session")
def retail_input():
    """Four stores in two regions by three products, 2018 to 2021. One series has a gap."""
    frames = []
    for store, level in STORE_LEVELS.items():
        for product, factor in PRODUCT_FACTORS.items():
            y = make_seasonal_series(48, level=level * factor, seed=len(frames))
            if (store, product) == ("Store 1", "Milk"):
                y[40:43] = np.nan
            region = "North" if store.startswith("Store") else "South"
            keys = {"region": region, "store": store, "product": product}
            frame = make_panel({"": y}).drop("unique_id")
            frames.append(frame.with_columns(**{k: pl.lit(v) for k, v in keys.items()}))
    return pl.concat(frames)


@pytest.fixture(scope="session")
def retail_run(retail_input, tmp_path_factory):
    run = run_forecast(
        retail_input,
        tmp_path_factory.mktemp("retail"),
        id=["region", "store", "product"],
        publish="seasonal_naive",
        level=[50],
        plot=["North/Store 1/Milk"],
    )
    run.write_report()
    return run


@pytest.fixture
def shop_copy(shop_run, tmp_path):
    """A copy of `shop_run` that a test may modify."""
    return shop_run.copy_to(tmp_path / "run")


@pytest.fixture
def retail_copy(retail_run, tmp_path):
    """A copy of `retail_run` that a test may modify."""
    return retail_run.copy_to(tmp_path / "run")


@pytest.fixture
def open_report(browser):
    """Open a run's report, or a URL. The test fails if the page logs or requests anything."""
    context = browser.new_context(viewport={"width": 1280, "height": 800})
    context.set_default_timeout(20_000)
    errors = []

    def open_page(run, fragment=""):
        url = run if isinstance(run, str) else (run.directory / "report.html").as_uri()
        page = context.new_page()
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error.stack))
        allowed = (url, "data:", "blob:")
        page.on("request", lambda sent: sent.url.startswith(allowed) or errors.append(sent.url))
        page.goto(url + fragment)
        page.wait_for_selector("body:not([aria-busy])")
        return page

    yield open_page
    context.close()
    assert errors == []
