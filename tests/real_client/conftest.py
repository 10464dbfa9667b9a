import pytest

from tests.real_client.shop import Shop


@pytest.fixture
def shop(sandbox, api, terminal, claude):
    return Shop(sandbox, api, terminal, claude)
