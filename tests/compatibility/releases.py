"""The records of the releases: a folder for each, named after its commit."""

from pathlib import Path

import pytest
import yaml

RELEASES = sorted(record.parent for record in Path(__file__).parent.glob("*/options.yaml"))
assert RELEASES, "no release is recorded"


def load(release, name):
    return yaml.safe_load((release / name).read_text(encoding="utf-8"))


def each_entry(file, *section):
    """Runs a test for each `release` and each `name` and `entry` in a section of its file."""
    cases = []
    for release in RELEASES:
        entries = load(release, file)
        for key in section:
            entries = entries[key]
        assert entries, f"{release.name}/{file} has nothing under {section}"
        for name, entry in entries.items():
            cases.append(pytest.param(release, name, entry, id=f"{release.name}-{name}"))
    return pytest.mark.parametrize(("release", "name", "entry"), cases, scope="function")


each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
