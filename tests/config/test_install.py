"""`meson install` makes a tree that works wherever it is moved."""

import subprocess

from support.micro import micro_model, micro_server
from support.server import BUILD


def test_the_installed_tree_is_complete_and_can_be_moved(tmp_path):
    command = ["meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", tmp_path / "staged"]
    subprocess.run(command, check=True, capture_output=True)
    (executable,) = (tmp_path / "staged").glob("**/bin/bulkhead")
    moved = executable.parents[1].rename(tmp_path / "moved")

    expected = [
        "lib/systemd/system/bulkhead.service",
        "lib/systemd/system/bulkhead@.service",
        "share/bash-completion/completions/bulkhead",
        "share/doc/bulkhead/examples/bulkhead.yaml",
        "share/man/man1/bulkhead.1",
        "share/zsh/vendor-completions/_bulkhead",
        *(f"lib/bulkhead/{module.name}" for module in BUILD.glob("bulkhead-*.so")),
    ]
    assert [path for path in expected if not (moved / path).is_file()] == []
    with micro_server(micro_model(tmp_path / "model"), program=moved / "bin/bulkhead") as server:
        assert (
            server.complete("go", max_tokens=3, ignore_eos=True)["usage"]["completion_tokens"] == 3
        )
        assert "<title>Bulkhead</title>" in server.http.get("/").text
        assert {worker.exe() for worker in server.workers()} == {str(moved / "bin/bulkhead")}
