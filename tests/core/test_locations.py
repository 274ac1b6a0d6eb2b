import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import make_url

from manycast import InputError
from manycast.core.locations import expand_variables, redact_message, strip_credentials


@pytest.mark.parametrize(
    ("location", "expected"),
    [
        ("s3://key:se/cr@et@bucket/a.csv", "s3://bucket/a.csv"),
        ("https://token@host/a.csv?sig=x", "https://host/a.csv"),
        ("https://host/my file.csv?sig=x y", "https://host/my file.csv"),
        ("ftp://ann@example.test:p w@host/a.csv", "ftp://host/a.csv"),
        ("ftp://ann@example.test:p/w@host/a.csv", "ftp://host/a.csv"),
        ("postgresql://ann:p?w#d@host:5432/shop?sslmode=require", "postgresql://host:5432/shop"),
        ("http://host:81/a.csv?user=ann@example.test&sig=x", "http://host:81/a.csv"),
        ("http://ann:pw@[::1]:81/a.csv", "http://[::1]:81/a.csv"),
        ("zip://a.csv::ftp://me:pw@host/b.zip", "zip://a.csv::ftp://host/b.zip"),
        ("s3://bucket/me@work/a[1]#2.csv", "s3://bucket/me@work/a[1]#2.csv"),
        ("sqlite:///data/shop.db", "sqlite:///data/shop.db"),
        ("why?/me@work.csv", "why?/me@work.csv"),
    ],
)
def test_only_credentials_are_stripped(location, expected):
    assert strip_credentials(location) == expected


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("No https://token@host/a.csv?sig=x here", "No https://host/a.csv here"),
        ("404, url='https://host/my file.csv?a=1&sig=x'", "404, url='https://host/my file.csv'"),
        ("ftp://ann@example.test:pw@host/a.csv: missing.", "ftp://host/a.csv: missing."),
        ("login failed for 'open sesame'", "login failed for '***'"),
    ],
)
def test_messages_are_redacted(message, expected):
    assert redact_message(message, ["ftp://ann:open%20sesame@host/a.csv"]) == expected


@settings(max_examples=100, derandomize=True, database=None, deadline=None)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1))
def test_any_password_in_a_variable_reaches_the_driver_and_is_stripped(password):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SHOP_PASSWORD", password)
        url = expand_variables("postgresql://ann:${SHOP_PASSWORD}@host/shop")
    assert make_url(url).password == password
    assert strip_credentials(url) == "postgresql://host/shop"


def test_unset_variable_is_named():
    with pytest.raises(InputError, match="MANYCAST_UNSET is not set"):
        expand_variables("${MANYCAST_UNSET}")
