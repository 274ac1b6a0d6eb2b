import pytest

from manycast.storage.default_directory import InputIdentity, claim_default_directory


@pytest.fixture(autouse=True)
def enter_project_directory(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")


def test_different_inputs_never_share_a_directory():
    identities = [
        *map(InputIdentity, ("a/beer.csv", "b/beer.csv", "c/b/beer.csv", "a/beer.xlsx", "..")),
        *(InputIdentity(f"https://host.test/beer.csv?store={store}") for store in "12"),
        *(InputIdentity("sqlite:///beer.db", f"SELECT * FROM {table}") for table in "xy"),
        InputIdentity("", study="beer"),
    ]
    directories = list(map(claim_default_directory, identities))
    assert [str(path) for path in directories[:2]] == ["results/beer", "results/beer-b"]
    assert len(set(directories)) == len(identities)
    assert {str(path.parent) for path in directories} == {"results"}
    assert list(map(claim_default_directory, identities)) == directories


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("units.csv", "./data/../units.csv"),
        ("units.csv", "../project/units.csv"),
        ("https://host.test/units.csv?se=1&sig=a", "https://host.test/units.csv?se=2&sig=b"),
        ("postgresql://ann:old@host.test/shop", "postgresql://ann:new@host.test/shop"),
    ],
)
def test_spellings_of_one_input_share_a_directory(one, other):
    first = claim_default_directory(InputIdentity(one))
    assert claim_default_directory(InputIdentity(other)) == first


def test_directory_keeps_its_owner_when_the_project_moves(tmp_path, monkeypatch):
    first = claim_default_directory(InputIdentity("units.csv"))
    monkeypatch.chdir((tmp_path / "project").rename(tmp_path / "moved"))
    assert claim_default_directory(InputIdentity("units.csv")) == first
