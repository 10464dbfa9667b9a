import pytest

from tests.support.agents.clients import CLIENTS
from tests.support.agents.model import ScriptedModel
from tests.support.holds import FILES


@pytest.fixture
def model():
    model = ScriptedModel()
    yield model
    model.close()


@pytest.fixture
def client(request, sandbox, model):
    """The agent that the test's `client` parameter names, in a project. Nothing is installed."""
    sandbox.commit(FILES)
    sandbox.configure("evaluator.backend = 'local'")  # or Codex's model would judge too
    sandbox.fork_the_first_worker(sandbox.env)
    return CLIENTS[request.param](sandbox, model)
