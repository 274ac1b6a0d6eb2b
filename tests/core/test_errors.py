import pytest

from manycast.core.errors import respell_settings


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("--batch-size cannot be -1.", "`batch_size` cannot be -1."),
        ("Give --gaps zero or --gaps interpolate.", "Give gaps='zero' or gaps='interpolate'."),
        ("Try --header-row 3, or --id 'Store'.", "Try header_row=3, or id='Store'."),
        ("See --id and --regressor.", "See `id` and `regressor`."),
        ("Choose another --out.", "Choose another `out`."),
        ("Choose another --port.", "Choose another --port."),
        ("Series '--id' and a--id failed.", "Series '--id' and a--id failed."),
        ("Use `manycast run --dask`.", "Use `manycast run --dask`."),
    ],
)
def test_known_options_are_respelled(message, expected):
    assert respell_settings(message) == expected
