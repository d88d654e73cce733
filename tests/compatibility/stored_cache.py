"""A model cache as one YAML file, since links and empty files do not survive every checkout. Each
path has a link's target or a file's contents."""

from contextlib import contextmanager

from compatibility.releases import load
from hub.mock_hub import MODEL
from support.server import Server, with_defaults

KEY = "sk-3f9c0d7e51"  # In every release's key file.
ORIGIN = "https://app.example.org"


def pack(cache):
    entries = {}
    for path in sorted(cache.rglob("*")):
        name = str(path.relative_to(cache))
        if path.is_symlink():
            entries[name] = {"link": str(path.readlink())}
        elif path.is_file():
            contents = path.read_bytes()
            entries[name] = (
                {"text": contents.decode()} if contents.isascii() else {"bytes": contents}
            )
    return entries


def unpack(release, cache):
    for name, entry in load(release, "stored/cache.yaml").items():
        path = cache / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if "link" in entry:
            path.symlink_to(entry["link"])
        else:
            path.write_bytes(entry["bytes"] if "bytes" in entry else entry["text"].encode())
    return cache


@contextmanager
def serve_cached(release, cache, *flags, **variables):
    """The release's model from its unpacked cache, behind its key file."""
    defaults = {
        "--device": "cpu",
        "--threads": 1,
        "--kv-cache-tokens": 1 << 16,
        "--max-model-len": 512,
        "--max-body-bytes": "64K",
        "--api-key-file": release / "stored/keys",
        "--allowed-origins": ORIGIN,
    }
    variables = {"HF_HUB_CACHE": str(cache), "HF_HUB_OFFLINE": "1"} | variables
    with Server(MODEL, *with_defaults(flags, defaults), env=variables) as server:
        yield server
