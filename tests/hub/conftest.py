import pytest
from hub.mock_hub import MockHub
from hub.pulling import NEEDED, Puller


@pytest.fixture
def hub():
    hub = MockHub(NEEDED | {"README.md": b"Hello", "pytorch_model.bin": b"pickle"})
    yield hub
    hub.close()


@pytest.fixture
def puller(hub, tmp_path):
    return Puller(hub, tmp_path)
