"""The Python end of a C program that links `driver_main.c`."""

import json
import subprocess

from support.server import BUILD


class DriverError(Exception):
    """The C function failed, with this message."""


class Driver:
    def __init__(self, program):
        self._process = subprocess.Popen(
            [BUILD / "tests" / program], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self._process.communicate()
        assert self._process.returncode == 0

    def ask(self, **request):
        self._process.stdin.write(json.dumps(request).encode() + b"\n")
        self._process.stdin.flush()
        line = self._process.stdout.readline()
        assert line, f"the driver died on {request}"
        answer = json.loads(line)
        if isinstance(answer, dict) and "error" in answer:
            raise DriverError(answer["error"])
        return answer
