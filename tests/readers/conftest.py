import pytest


@pytest.fixture
def write_csv(tmp_path):
    """Return a function that writes its arguments as the lines of a file."""

    def write(*lines, name="input.csv", encoding="utf-8", end="\n"):
        path = tmp_path / name
        path.write_bytes("".join(line + end for line in lines).encode(encoding))
        return path

    return write
