"""Takes Codex and Claude Code, set up as docs/agents.md says, through a round of a tool.

A scripted model calls the agent's shell and answers once it sees the output. Each agent has an
empty home and environment, and a proxy that refuses everything.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from support.models import dummy_model
from support.scripted import scripted_model, scripted_server
from support.server import PATIENCE, Server, succeeded, wait_until

MODEL, KEY, CONTEXT, PAGE = "scripted", "made-up", 100_000, 64
QUESTION = {"role": "user", "content": "What is the sum?"}
COMMAND, OUTPUT, ANSWER = "expr 700000 + 7123", "707123", "The shell has done the sum."


@dataclass(frozen=True)
class Setting:
    packages: Path
    home: Path
    url: str
    proxy: str

    def run(self, command: list[str | Path], **variables: str) -> str:
        proxies = dict.fromkeys(["http_proxy", "https_proxy", "all_proxy"], self.proxy)
        proxies["no_proxy"] = "127.0.0.1"
        proxies |= {name.upper(): value for name, value in proxies.items()}
        environment = {"HOME": str(self.home), "PATH": "/usr/bin:/bin"} | proxies | variables
        done = subprocess.run(
            command,
            cwd=self.home,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


def run_codex(setting: Setting) -> tuple[str, int]:
    """Returns the agent's last words, and the context length that it took."""
    folder = setting.home / ".codex"
    folder.mkdir()
    (folder / "config.toml").write_text(f"""
        model = "{MODEL}"
        model_provider = "bulkhead"
        model_context_window = {CONTEXT}

        [model_providers.bulkhead]
        name = "Bulkhead"
        base_url = "{setting.url}/v1"
        env_key = "BULKHEAD_API_KEY"
        wire_api = "responses"
    """)
    offline = ["analytics.enabled", "check_for_update_on_startup", "features.plugins"]
    flags = [part for name in offline for part in ["-c", f"{name}=false"]]
    program = setting.packages / "codex_cli_bin/bin/codex"
    command = [program, "exec", "--skip-git-repo-check", *flags, QUESTION["content"]]
    said = setting.run(command, BULKHEAD_API_KEY=KEY)
    [record] = folder.glob("sessions/**/*.jsonl")
    events = [json.loads(line)["payload"] for line in record.read_text().splitlines()]
    return said, next(filter(None, (event.get("model_context_window") for event in events)))


def run_claude_code(setting: Setting) -> tuple[str, int]:
    program = setting.packages / "claude_agent_sdk/_bundled/claude"
    flags = ["--allowedTools", f"Bash({COMMAND})", "--output-format", "json"]
    sizes = ["OPUS", "SONNET", "HAIKU"]
    printed = setting.run(
        [program, "-p", QUESTION["content"], *flags],
        ANTHROPIC_BASE_URL=setting.url,
        ANTHROPIC_API_KEY=KEY,
        ANTHROPIC_MODEL=MODEL,
        CLAUDE_CODE_MAX_CONTEXT_TOKENS=str(CONTEXT),
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
        **{f"ANTHROPIC_DEFAULT_{size}_MODEL": MODEL for size in sizes},
    )
    report = json.loads(printed)
    return report["result"], report["modelUsage"][MODEL]["contextWindow"]


@dataclass(frozen=True)
class Agent:
    name: str
    run: Callable[[Setting], tuple[str, int]]
    shell: dict[str, object]  # The call that runs COMMAND.


AGENTS = [
    Agent("Codex", run_codex, {"name": "exec_command", "arguments": {"cmd": COMMAND}}),
    Agent("Claude Code", run_claude_code, {"name": "Bash", "arguments": {"command": COMMAND}}),
]


class RefusingProxy(BaseHTTPRequestHandler):
    """Without a method of its own, it answers every request with a 501, and logs it."""


@contextmanager
def refusing_proxy() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), RefusingProxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{proxy.server_port}"
        proxy.shutdown()


def tokenize(server: Server, *messages: object, **fields: object) -> list[int]:
    return succeeded(server.post("/tokenize", {"messages": messages} | fields, KEY))["tokens"]


def spell(server: Server, **message: object) -> str:
    """What the model must write for its template to have made this message."""
    reply = {"role": "assistant", "reasoning_content": f"I have {list(message)[0]}."} | message
    prompts = [tokenize(server, QUESTION), tokenize(server, QUESTION, reply)]
    before, after = (
        server.post("/detokenize", {"tokens": ids}).json()["prompt"] for ids in prompts
    )
    assert after.startswith(before), "the template rewrites the start of a reply"
    return after.removeprefix(before).split("<|im_end|>")[0]


def logged_requests(server: Server) -> list[dict[str, int]]:
    lines = [json.loads(line) for line in server.log.splitlines()]
    return [line for line in lines if line.get("method") == "POST"]


def try_agent(agent: Agent, template: Path, packages: Path, scratch: Path) -> None:
    with scripted_server(
        dummy_model(scratch / "dummy"), template, "--load-format", "dummy"
    ) as server:
        call = spell(server, tool_calls=[{"id": "a", "type": "function", "function": agent.shell}])
        answer = spell(server, content=ANSWER)
        # The next turn's history need not repeat these.
        bare = tokenize(server, QUESTION, add_generation_prompt=False)
        opening_length = len(tokenize(server, QUESTION)) - len(bare)

    model = scripted_model(scratch / "model", call, {OUTPUT: answer})
    flags = ["--max-model-len", CONTEXT, "--kv-cache-tokens", 2 * CONTEXT, "--api-key", KEY]
    with (
        scripted_server(model, template, *flags, "--log-format", "json") as server,
        refusing_proxy() as proxy,
    ):
        (scratch / "home").mkdir()
        said, context = agent.run(Setting(packages, scratch / "home", server.url, proxy))
        assert said.strip() == ANSWER, said
        wait_until(lambda: len(logged_requests(server)) >= 2, "the log")
        first, second = logged_requests(server)
        print(
            f"{agent.name}: prompts of {first['prompt_tokens']} and {second['prompt_tokens']} "
            f"tokens, {second['cached_tokens']} reused; it plans for a context of {context}"
        )
        assert second["cached_tokens"] > first["prompt_tokens"] - opening_length - PAGE
        assert 0.9 * CONTEXT <= context <= CONTEXT


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("template", type=Path, help="a chat template of the ChatML kind")
    parser.add_argument("venv", type=Path, help="has openai-codex-cli-bin and claude-agent-sdk")
    options = parser.parse_args()
    packages = next(options.venv.resolve().glob("lib/*/site-packages"), None)
    if not packages:
        sys.exit(f"{options.venv} is no virtual environment")
    for agent in AGENTS:
        with tempfile.TemporaryDirectory() as scratch:
            try_agent(agent, options.template, packages, Path(scratch))


if __name__ == "__main__":
    main()
