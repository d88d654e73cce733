"""The examples run as they are, against the real model."""

import json
import re
import subprocess
import sys

from support.command import clean_environment
from support.server import ROOT

EXAMPLES = ROOT / "clients/examples"


def output_of(server, *command):
    environment = clean_environment(OPENAI_BASE_URL=server.url + "/v1")
    return subprocess.check_output(command, env=environment, text=True)


def test_curl(real_server):
    completion, chat, *events = output_of(real_server, EXAMPLES / "curl.sh").strip().splitlines()
    assert "Paris" in json.loads(completion)["choices"][0]["text"]
    assert json.loads(chat)["seed"] == 7
    assert events[-1] == "data: [DONE]"
    assert "".join(re.findall(r'"content":\s*"(\w*)"', "".join(events))) in ("yes", "no")


def test_stream_and_replay(real_server):
    output = output_of(real_server, sys.executable, EXAMPLES / "stream_and_replay.py")
    assert re.fullmatch(r"(?s).+\n\nThe same again from seed \d+: True\n", output)


def test_structured_output(real_server):
    output = output_of(real_server, sys.executable, EXAMPLES / "structured_output.py")
    assert re.fullmatch(r"Review\(mood='(pleased|annoyed)', stars=[1-5]\)\n", output)
