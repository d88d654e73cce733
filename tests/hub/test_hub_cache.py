"""Damaged caches, and caches on file systems that lack locks or links."""

import threading
from pathlib import Path

import pytest
from hub.mock_hub import MODEL, index_of
from hub.pulling import NEEDED, SMALL_FILES, WEIGHTS, stall_until
from huggingface_hub import hf_hub_download
from support.server import BUILD, PATIENCE, wait_until

DAMAGE = {
    "cut": lambda content: content[:10],
    "emptied": lambda _: b"",
    "zeroed": lambda content: bytes(len(content)),
}


def use_poor_file_system(puller, faults):
    puller.env |= {
        "LD_PRELOAD": str(BUILD / "tests/hub/libpoor_file_system.so"),
        "ASAN_OPTIONS": puller.env.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
        "POOR_FILE_SYSTEM": faults,
    }


def cached(puller, name):
    (path,) = puller.repository.glob(f"snapshots/*/{name}")
    return path


@pytest.mark.parametrize("faults", ["", "no-links"])
@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", ["config.json", WEIGHTS])
def test_pull_replaces_a_damaged_file_and_no_other(hub, puller, name, damage, faults):
    use_poor_file_system(puller, faults)
    puller.pull()
    cached(puller, name).write_bytes(DAMAGE[damage](NEEDED[name]))
    hub.seen.clear()
    assert puller.files(puller.start_command("pull", MODEL)) == NEEDED
    assert puller.log.count(f"replacing {name}") == 1
    assert {seen.name for seen in hub.seen if seen.method == "GET"} == {name}


def test_an_edited_file_is_set_aside(puller):
    puller.pull()
    cached(puller, "config.json").write_text('{"edited": true}')
    assert puller.pull("refresh") == NEEDED
    assert Path(puller.log.split("stays as ")[1].splitlines()[0]).read_text() == '{"edited": true}'


def test_a_damaged_blob_is_not_linked_into_a_new_snapshot(hub, puller):
    puller.pull()
    cached(puller, WEIGHTS).write_bytes(b"cut")
    assert puller.pull(revision=hub.push(NEEDED)) == NEEDED


def test_pull_asks_once_for_each_shard(hub, puller):
    hub.push(
        SMALL_FILES
        | {"a.safetensors": b"a", WEIGHTS + ".index.json": index_of(*["a.safetensors"] * 9)}
    )
    puller.pull()
    hub.seen.clear()
    puller.pull("refresh")
    assert [seen.method for seen in hub.seen if seen.name == "a.safetensors"] == ["HEAD"]


def test_pull_takes_back_a_wrong_mark_of_absence(hub, puller):
    puller.pull()
    cached(puller, "chat_template.jinja").unlink()
    mark = puller.repository / ".no_exist" / hub.revisions["main"] / "chat_template.jinja"
    mark.touch()
    assert puller.pull("refresh") == NEEDED
    assert not mark.exists()


@pytest.mark.parametrize("faults", ["idle-locks", "failing-locks", "idle-locks no-links"])
@pytest.mark.parametrize("rest_is_damaged", [False, True])
def test_a_slow_download_cannot_spoil_a_finished_one(hub, puller, faults, rest_is_damaged):
    overtaken = threading.Event()

    def send_slowly(handler, content):
        stall_until(overtaken)(handler, content)
        handler.wfile.write(content[1000:][:: -1 if rest_is_damaged else 1])

    use_poor_file_system(puller, faults)
    hub.faults[WEIGHTS] = [send_slowly]
    slow = puller.start()
    try:
        wait_until(
            lambda: slow.poll() or (hub.downloads(WEIGHTS) and puller.partial_bytes()), "some bytes"
        )
        assert puller.pull() == NEEDED
    finally:
        overtaken.set()
    assert puller.files(slow) == NEEDED
    assert puller.partial_bytes() == 0


@pytest.mark.parametrize("faults", ["idle-locks", "idle-locks no-links"])
def test_many_downloads_at_once_without_locks(puller, faults):
    use_poor_file_system(puller, faults)
    for process in [puller.start() for _ in range(6)]:
        assert puller.files(process) == NEEDED


def test_a_killed_download_resumes(hub, puller):
    killed = threading.Event()
    hub.faults[WEIGHTS] = [stall_until(killed)]
    process = puller.start()
    wait_until(lambda: hub.downloads(WEIGHTS) and puller.partial_bytes(), "some bytes")
    process.kill()
    process.communicate(timeout=PATIENCE)
    killed.set()
    assert puller.pull() == NEEDED
    assert hub.downloads(WEIGHTS) == [None, "bytes=1000-"]


def test_without_links_a_file_is_stored_once(puller):
    use_poor_file_system(puller, "no-links")
    assert puller.pull() == NEEDED
    assert list(puller.repository.glob("blobs/*")) == []
    path = hf_hub_download(MODEL, WEIGHTS, cache_dir=puller.cache, local_files_only=True)
    assert Path(path).read_bytes() == NEEDED[WEIGHTS]


def test_without_links_a_linked_blob_is_copied(hub, puller):
    puller.pull()
    commit = hub.push(NEEDED)
    assert puller.pull(revision=commit, HF_HUB_DISABLE_SYMLINKS="1") == puller.pull() == NEEDED
    assert not (puller.repository / "snapshots" / commit / WEIGHTS).is_symlink()
    assert hub.downloads(WEIGHTS) == [None]
