"""`./run speed` as a runner of sections, which here need no GPU."""

import importlib
import re
import sys

import pytest
from support.server import ROOT


@pytest.fixture
def speed_table(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tests/benchmarks")
    return importlib.import_module("speed_table")


def test_the_list_says_what_each_section_measures(speed_table, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["speed", "--list"])
    with pytest.raises(SystemExit):
        speed_table.main()
    listed = re.findall(r"^  (\S+) +\S.*\.$", capsys.readouterr().out, re.MULTILINE)
    assert listed == list(speed_table.SECTIONS)


def test_a_section_that_fails_loses_no_row(speed_table, monkeypatch, capsys, tmp_path):
    def broken(table, card):
        table.row("Before", "1")
        raise RuntimeError("the server exited")

    def sound(table, card):
        table.at_least("After", 2000, "tok/s", 1000, share=1 / card["memory"])

    def slow(table, card):
        table.at_most("Last", 30.4, "ms", 30)

    monkeypatch.setattr(speed_table, "SECTIONS", {"broken": broken, "sound": sound, "slow": slow})
    monkeypatch.setattr(sys, "argv", ["speed", "--baseline", str(tmp_path / "missing.json")])
    assert speed_table.main() == 1
    out, err = capsys.readouterr()
    assert "| Before | 1 |" in out and "| After | 2,000 tok/s | 1,000 |  |" in out
    assert "| Last | 30.4 ms | 30 **missed** |" in out
    assert len(re.findall(r"It took \d+ s", out)) == 4
    assert out.endswith("- card failed\n- broken failed\n- slow missed a goal\n")
    assert "the server exited" in err and "missing.json" in err
