from functools import partial
from pathlib import Path

import pytest
from support.micro import micro_model, micro_server


@pytest.fixture(scope="session")
def micro_folder(tmp_path_factory):
    return micro_model(tmp_path_factory.mktemp("micro"))


@pytest.fixture(scope="session")
def serve(micro_folder):
    """`with serve(*flags) as server:` starts the micro model."""
    return partial(micro_server, micro_folder)


@pytest.fixture(scope="session")
def tool_template():
    return Path(__file__).with_name("tool_template.jinja")


@pytest.fixture(scope="session")
def server(serve, tool_template):
    """Shared by the tests that need no settings of their own."""
    with serve("--max-model-len", 2048, "--chat-template", tool_template) as started:
        yield started
