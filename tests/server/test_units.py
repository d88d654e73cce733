"""The systemd units and the Kubernetes manifest."""

import subprocess

import yaml
from support.server import BULKHEAD, ROOT

UNITS = ROOT / "systemd"


def test_systemd_accepts_the_units(tmp_path):
    for unit in UNITS.glob("*.service"):
        text = unit.read_text().replace("ExecStart=bulkhead", f"ExecStart={BULKHEAD}")
        (tmp_path / unit.name).write_text(text)
    units = [tmp_path / "bulkhead.service", tmp_path / "bulkhead@first.service"]
    command = ["systemd-analyze", "verify", "--man=no", *units]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, "bulkhead" in result.stderr) == (0, False), result.stderr


def test_the_units_leave_no_core_dump():
    assert "LimitCORE=0" in (UNITS / "bulkhead.service").read_text().splitlines()


def test_the_two_units_differ_only_in_their_instance():
    instance = (UNITS / "bulkhead@.service").read_text()
    assert (
        instance.replace(" (%i)", "").replace("%i", "bulkhead")
        == (UNITS / "bulkhead.service").read_text()
    )


def test_the_manifests_arguments_are_valid(tmp_path):
    deployment, _ = yaml.safe_load_all((ROOT / "deploy/kubernetes.yaml").read_text())
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    (tmp_path / "keys").write_text("ada: sesame\n")
    arguments = [part.replace("/etc/bulkhead-keys", str(tmp_path)) for part in container["args"]]
    result = subprocess.run([BULKHEAD, "serve", *arguments, "--check-config"], capture_output=True)
    assert result.returncode == 0, result.stderr
