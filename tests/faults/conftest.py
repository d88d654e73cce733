import pytest
from support.models import dummy_model
from support.workers import install_with_fake_gpus


@pytest.fixture(scope="session")
def faking_program(tmp_path_factory):
    return install_with_fake_gpus(tmp_path_factory.mktemp("installed"))


@pytest.fixture(scope="session")
def weightless(tmp_path_factory):
    """A tiny model for `--load-format dummy`."""
    return dummy_model(tmp_path_factory.mktemp("weightless"))
