"""Fixtures for every folder. This file also puts `tests/` on the path, for `support`."""

import pytest
from support.server import Server, real_model_folder


@pytest.fixture(scope="session")
def real_model():
    """The folder of the real model."""
    return real_model_folder()


@pytest.fixture(scope="session")
def real_server(real_model):
    """The real model with default settings, shared by all tests: leave it as you found it."""
    with Server(real_model, "--served-model-name", "real") as server:
        yield server
