import os
from contextlib import ExitStack, closing
from functools import cache

import pytest
from compatibility.stored_cache import serve_cached, unpack
from hub.mock_hub import MockHub


@pytest.fixture(scope="session")
def cache_of(tmp_path_factory):
    return cache(lambda release: unpack(release, tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="module")
def server_of(cache_of):
    with ExitStack() as servers:
        yield cache(lambda release: servers.enter_context(serve_cached(release, cache_of(release))))


@pytest.fixture(scope="session")
def fence():
    """A proxy that passes nothing on."""
    with closing(MockHub({})) as proxy:
        yield proxy.url


@pytest.fixture
def home(tmp_path, monkeypatch, fence):
    """An empty home and working folder. Programs can reach nothing but the name `localhost`, so one
    that has lost a setting cannot call its default address instead."""
    for name in list(os.environ):
        if name.upper().startswith(("HF_", "HUGGING", "XDG_")) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    for name, value in {"HOME": tmp_path, "all_proxy": fence, "no_proxy": "localhost"}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.chdir(tmp_path)
    return tmp_path
