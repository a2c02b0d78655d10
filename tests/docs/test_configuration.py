"""docs/configuration.md names exactly the settings that the servers read, and its example schema is one they take."""

import re
from pathlib import Path

import pytest

from anonymizer.settings import AnonymizerSettings
from app.settings import AppSettings
from hereabouts_core.profiles import ProfileSchema

PAGE = (Path(__file__).parents[2] / "docs/configuration.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("settings", [AppSettings, AnonymizerSettings])
def test_the_page_names_every_setting_and_no_other(settings):
    named = re.findall(rf"`{settings.model_config['env_prefix']}([A-Z0-9_]+)`", PAGE)
    assert set(named) == {field.upper() for field in settings.model_fields}


def test_the_example_schema_is_valid():
    (example,) = re.findall(r"```json\n(.*?)```", PAGE, re.DOTALL)
    ProfileSchema.model_validate_json(example)
