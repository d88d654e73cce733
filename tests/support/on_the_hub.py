"""A folder's files on a mock hub, for a server to download."""

from contextlib import contextmanager

from hub.mock_hub import MockHub


@contextmanager
def on_the_hub(folder):
    """Serves them as mock_hub.MODEL. Yields a function from a cache's folder to the variables."""
    hub = MockHub({path.name: path.read_bytes() for path in folder.iterdir()})
    usual = {"HF_ENDPOINT": hub.url, "HF_HUB_OFFLINE": "0", "no_proxy": "127.0.0.1"}
    try:
        yield lambda cache: usual | {"HF_HUB_CACHE": str(cache)}
    finally:
        hub.close()
