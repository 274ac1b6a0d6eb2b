"""The server's password."""

import secrets
import tempfile
from pathlib import Path

from prefect.settings import get_current_settings


def load_login() -> tuple[str, str]:
    """Return the login as `user:secret`, generating it on first use, and where it is stored."""
    settings = get_current_settings()
    if configured := settings.server.api.auth_string:
        return configured.get_secret_value(), "set by PREFECT_SERVER_API_AUTH_STRING"
    path = settings.home / "manycast-password"
    if not path.exists() or not path.read_text().strip():
        write_private_file(path, f"manycast:{secrets.token_urlsafe(18)}\n")
    return path.read_text().strip(), f"kept in {path}"


def write_private_file(path: Path, content: str) -> None:
    """Replace `path` atomically with a file that only its owner can read."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
        file.write(content)
    Path(file.name).replace(path)
