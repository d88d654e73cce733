"""Runs the `bulkhead` command to its end, with none of the caller's own settings."""

import os
import subprocess

from support.server import BULKHEAD, PATIENCE


def clean_environment(**variables):
    ours = ("BULKHEAD_", "OPENAI_", "VLLM_", "NO_COLOR")
    return {k: v for k, v in os.environ.items() if not k.startswith(ours)} | variables


def bulkhead(*arguments, status=0, stdin="", program=BULKHEAD, timeout=PATIENCE, **variables):
    """Asserts the exit status, unless that is None, and returns the finished process."""
    result = subprocess.run(
        [str(part) for part in [program, *arguments]],
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        env=clean_environment(**variables),
        timeout=timeout,
    )
    assert status in (result.returncode, None), result.stdout + result.stderr
    return result
