"""A deployment's secrets, and the file through which tools find a running one."""

import json
import os
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

from hereabouts_infra.runtime.tokens import digest, new_token
from hereabouts_tools.terminal import Failure

CREDENTIALS_FILE = "credentials.json"
_PASSWORD_BYTES = 24


@dataclass(frozen=True)
class Credentials:
    """What `hereabouts up` writes to credentials.json."""

    app_url: str
    anonymizer_url: str
    backend_key: str = field(repr=False)
    enrolment_key: str = field(repr=False)
    operator_key: str = field(repr=False)


def new_keys() -> dict[str, dict[str, str]]:
    """Each server's secret settings. The app gets the delivery key's hash, never the key."""
    delivery_key = new_token("delivery")
    return {
        "app": {"backend_key": new_token("backend"), "delivery_key_sha256": digest(delivery_key)},
        "anonymizer": {
            "enrolment_key": new_token("enrolment"),
            "operator_key": new_token("operator"),
            "delivery_key": delivery_key,
            "secret": new_token("secret"),
        },
    }


def as_environment(party: str, settings: Mapping[str, object]) -> dict[str, str]:
    """The variables from which that party reads these settings."""
    return {f"HEREABOUTS_{party}_{name}".upper(): str(value) for name, value in settings.items()}


def compose_environment() -> str:
    """The text of a `.env` file for docker-compose.yml, with new keys and passwords."""
    variables: dict[str, str] = {}
    for party, settings in new_keys().items():
        settings["database_password"] = secrets.token_hex(_PASSWORD_BYTES)  # hex needs no escaping in a URL
        variables |= as_environment(party, settings)
    return "".join(f"{name}={value}\n" for name, value in variables.items())


def open_private(path: Path) -> TextIO:
    """Create a file that only its owner can read. One that exists is never overwritten."""
    descriptor = os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600)
    return os.fdopen(descriptor, "w")


def write_private(path: Path, content: Mapping[str, object]) -> None:
    """Write JSON that is never seen half written."""
    draft = path.with_name(f".{path.name}.tmp")
    draft.unlink(missing_ok=True)
    with open_private(draft) as file:
        file.write(json.dumps(content, indent=2) + "\n")
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def read_credentials(data: Path) -> Credentials:
    path = data / CREDENTIALS_FILE
    try:
        return Credentials(**json.loads(path.read_bytes()))
    except (ValueError, TypeError):
        raise Failure(f"{path} is damaged; restart `hereabouts up` to write it again") from None
