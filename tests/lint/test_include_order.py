"""The direction of includes, as `./run lint` checks it, on files made for the purpose."""

import subprocess
from pathlib import Path

import pytest

LINT = Path(__file__).parents[2] / "scripts" / "lint.sh"


def check(root, folder, header, more_rows=""):
    source = f"{folder}/sample.c"
    (root / folder).mkdir(parents=True)
    (root / source).write_text(f'#include <stdio.h>\n#include "{header}"\n')
    script = 'set -euo pipefail; source "$1"; include_order+=$2; check_include_direction "$3"'
    command = ["bash", "-c", script, "bash", LINT, more_rows, source]
    return subprocess.run(command, cwd=root, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("folder", "header"),
    [
        ("runtime/engine/cache", "runtime/engine/cache/page_pool.h"),
        ("runtime/engine/schedule", "base/error.h"),
        ("runtime/engine/thread", "runtime/ranks/front/executor.h"),
        ("kernels/cpu", "kernels/step.h"),
        ("tests/engine", "server/service.h"),
    ],
)
def test_an_include_that_points_down_passes(tmp_path, folder, header):
    result = check(tmp_path, folder, header)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@pytest.mark.parametrize(
    ("folder", "header"),
    [
        ("base", "config/config.h"),
        ("clients/chat", "runtime/engine/engine.h"),
        ("runtime/engine/cache", "runtime/engine/roster/roster.h"),
        ("runtime/engine/thread", "runtime/engine/engine.h"),
        ("runtime/engine/schedule", "runtime/ranks/front/executor.h"),
        ("runtime/ranks/front", "runtime/ranks/worker/worker.h"),
        ("runtime/ranks/worker", "runtime/ranks/front/executor.h"),
        ("runtime/ranks/front", "runtime/text/tokenizer/tokenizer.h"),
        ("runtime/model", "runtime/hub/hub.h"),
        ("runtime/text/reply", "runtime/model/model.h"),
        ("runtime/hub", "runtime/hub/../model/model.h"),
    ],
)
def test_an_include_that_points_up_or_across_fails(tmp_path, folder, header):
    result = check(tmp_path, folder, header)
    assert result.returncode == 1
    assert result.stdout.startswith(f"{folder}/sample.c:2: error: {header} is not in")


def test_a_folder_without_a_row_fails(tmp_path):
    result = check(tmp_path, "runtime/engine/new", "base/error.h")
    assert result.returncode == 1
    assert "runtime/engine/new has no row" in result.stdout


def test_rows_cannot_form_a_circle(tmp_path):
    result = check(tmp_path, "base", "base/error.h", "one two\ntwo one")
    assert result.returncode == 1
    assert "one stands on two, which has no earlier row" in result.stdout
