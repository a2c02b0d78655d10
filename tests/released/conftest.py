from contextlib import closing

import pytest

from tests.released.stores import upgrade


@pytest.fixture
def upgraded(databases):
    """Both servers on what the release stored, in each kind of database."""
    with closing(upgrade(databases)) as running:
        yield running
