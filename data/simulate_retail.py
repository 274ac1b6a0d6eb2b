"""Simulate retail_sales.csv: `python data/simulate_retail.py`. All of it is made up."""

from datetime import date, timedelta
from pathlib import Path

import holidays
import numpy as np
import polars as pl
from dateutil.easter import easter

STORE_SIZES = {"North": 1.0, "South": 0.6, "West": 1.8}
# product: category, daily units at the list price, list price
PRODUCTS = {
    "Coffee": ("Drinks", 60, 8.0),
    "Cider": ("Drinks", 25, 5.0),
    "Chocolate": ("Sweets", 40, 3.0),
    "Cookies": ("Sweets", 15, 4.0),
}
NEW_PRODUCT = ("Cocoa", "Drinks", 6.0)  # in the future rows only
PROMOTION_UPLIFT, PRICE_ELASTICITY = 1.4, -1.5
_WEEKDAY_INDICES = np.array([0.85, 0.85, 0.9, 0.95, 1.2, 1.4, 0.85])


def simulate_sales(first: date, cutoff: date, horizon: int, seed: int = 0) -> pl.DataFrame:
    """Return daily rows up to `horizon` days after `cutoff`, with the `expected` mean of `units`.

    Stores close on Thanksgiving and Christmas Day, and South also on Sundays.
    """
    rng, frames = np.random.default_rng(seed), []
    dates = pl.date_range(first, cutoff + timedelta(horizon), eager=True)
    weekdays, weeks = dates.dt.weekday().to_numpy() - 1, np.arange(len(dates)) // 7
    month, day = dates.dt.month().to_numpy(), dates.dt.day().to_numpy()
    is_thanksgiving = (month == 11) & (weekdays == 3) & (day >= 22) & (day <= 28)
    days_to_easter = np.array([(easter(x.year) - x).days for x in dates])
    calendar = _WEEKDAY_INDICES[weekdays] * np.where(np.roll(is_thanksgiving, 1), 2.2, 1)
    calendar *= np.where((month == 12) & (day < 25), 1 + day / 30, 1)
    public_holidays = holidays.country_holidays("US")
    calendar *= [0.7 if x in public_holidays else 1 for x in dates]
    calendar *= ~(is_thanksgiving | ((month == 12) & (day == 25)))
    for store, size in STORE_SIZES.items():
        for product, (category, level, list_price) in PRODUCTS.items():
            promotion = (rng.random(weeks[-1] + 1) < 0.15)[weeks]
            price = list_price * rng.choice([0.9, 1, 1, 1.1], weeks[-1] // 4 + 1)[weeks // 4]
            expected = size * level * calendar * np.exp(np.cumsum(rng.normal(0, 0.003, len(dates))))
            expected *= PROMOTION_UPLIFT**promotion * (price / list_price) ** PRICE_ELASTICITY
            is_easter_week = (days_to_easter >= 1) & (days_to_easter <= 6)
            expected *= np.where(is_easter_week & (category == "Sweets"), 2, 1)
            expected *= (store != "South") | (weekdays != 6)
            labels = {"date": dates, "store": store, "category": category, "product": product}
            units = rng.poisson(expected * rng.gamma(100, 0.01, len(dates)))
            values = {"price": price.round(2), "promotion": promotion.astype(int), "units": units}
            frames.append(pl.DataFrame(labels | values | {"expected": expected}))
    return pl.concat(frames).with_columns(units=pl.when(pl.col("date") <= cutoff).then("units"))


def write_sample(path: Path) -> None:
    sales = simulate_sales(date(2024, 1, 1), date(2026, 11, 15), 42).drop("expected")
    product, category, price = NEW_PRODUCT
    launch = sales.filter(pl.col("units").is_null(), product="Cider").with_columns(
        product=pl.lit(product), category=pl.lit(category), price=pl.lit(price)
    )
    pl.concat([sales, launch]).sort("date", "store", "product").write_csv(path)


if __name__ == "__main__":
    write_sample(Path(__file__).with_name("retail_sales.csv"))
