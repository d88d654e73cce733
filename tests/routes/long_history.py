"""Times the reading of an agent's long history, from its bytes to what the engine takes.

The history is a task and then rounds of a remark, a call and its result. The prose is Python's
manual, and the results are its sources. Each figure is processor time, the median of RUNS.
"""

import argparse
import json
import statistics
import sysconfig
from dataclasses import dataclass
from pathlib import Path
from pydoc_data.topics import topics

from support.chat_routes import CHAT, MESSAGES, RESPONSES
from support.driver import Driver

TOOL_COUNT, RUNS = 50, 15
TYPES = {"path": "string", "pattern": "string", "limit": "integer", "recursive": "boolean"}
PROSE = "".join(topics.values())
SOURCES = sorted(Path(sysconfig.get_paths()["stdlib"]).glob("*.py"))
CODE = "".join(path.read_text(errors="replace") for path in SOURCES)


class Text:
    def __init__(self, text: str) -> None:
        self.text, self.taken = text, 0

    def take(self, length: int) -> str:
        start = self.taken % (len(self.text) - length)
        self.taken = start + length
        return self.text[start : self.taken]


@dataclass(frozen=True)
class Round:
    remark: str
    call_id: str
    name: str
    arguments: dict[str, object]
    result: str


@dataclass(frozen=True)
class History:
    tools: list[dict[str, object]]
    task: dict[str, str]
    rounds: list[Round]


def make_tool(number: int, prose: Text, strict: bool) -> dict[str, object]:
    properties = {key: {"type": kind, "description": prose.take(50)} for key, kind in TYPES.items()}
    schema = {"type": "object", "properties": properties, "required": list(TYPES)}
    tool = {"name": f"tool{number}", "description": prose.take(250)}
    return tool | {"parameters": schema | {"additionalProperties": False}, "strict": strict}


def make_history(round_count: int, result_length: int, strict: bool) -> History:
    prose, code = Text(PROSE), Text(CODE)
    tools = [make_tool(number, prose, strict) for number in range(TOOL_COUNT)]
    rounds = []
    for number in range(round_count):
        arguments = {"path": SOURCES[number % len(SOURCES)].name, "limit": number}
        call = (f"call{number:05}", f"tool{number % TOOL_COUNT}", arguments)
        rounds.append(Round(prose.take(80), *call, code.take(result_length)))
    return History(tools, {"role": "user", "content": prose.take(2000)}, rounds)


def as_chat(history: History) -> dict[str, object]:
    messages = [history.task]
    for step in history.rounds:
        function = {"name": step.name, "arguments": json.dumps(step.arguments)}
        call = {"id": step.call_id, "type": "function", "function": function}
        messages.append({"role": "assistant", "content": step.remark, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": step.call_id, "content": step.result})
    tools = [{"type": "function", "function": tool} for tool in history.tools]
    return {"messages": messages, "tools": tools}


def as_responses(history: History) -> dict[str, object]:
    items = [history.task]
    for step in history.rounds:
        call = {"call_id": step.call_id, "name": step.name, "arguments": json.dumps(step.arguments)}
        items += [
            {"role": "assistant", "content": [{"type": "output_text", "text": step.remark}]},
            {"type": "function_call", **call},
            {"type": "function_call_output", "call_id": step.call_id, "output": step.result},
        ]
    return {"input": items, "tools": [{"type": "function", **tool} for tool in history.tools]}


def as_messages(history: History) -> dict[str, object]:
    messages = [history.task]
    for step in history.rounds:
        call = {"type": "tool_use", "id": step.call_id, "name": step.name, "input": step.arguments}
        result = {"type": "tool_result", "tool_use_id": step.call_id, "content": step.result}
        messages += [
            {"role": "assistant", "content": [{"type": "text", "text": step.remark}, call]},
            {"role": "user", "content": [result]},
        ]
    names = {"parameters": "input_schema"}
    tools = [{names.get(key, key): value for key, value in tool.items()} for tool in history.tools]
    return {"messages": messages, "tools": tools}


BODIES = {CHAT: as_chat, RESPONSES: as_responses, MESSAGES: as_messages}


def print_row(driver: Driver, model: dict[str, str], goal: int, rounds: int, strict: bool) -> None:
    def read(route: str, result_length: int) -> dict[str, float]:
        body = BODIES[route](make_history(rounds, result_length, strict))
        return driver.ask(**model, route=route, body=json.dumps(body))

    length = 1000
    fixed = read(CHAT, 0)["tokens"]
    for _ in range(3):
        length = round(length * (goal - fixed) / (read(CHAT, length)["tokens"] - fixed))
    runs = [{route: read(route, length) for route in BODIES} for _ in range(RUNS)]
    times = [statistics.median(run[route]["milliseconds"] for run in runs) for route in BODIES]
    cells = [f"{runs[0][CHAT]['tokens']:,}", str(rounds), "yes" if strict else "no"]
    cells += [f"{time:.0f} ms" for time in times]
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="a model's; its weights are not read")
    parser.add_argument("template", nargs="?", help="in place of the model's")
    parser.add_argument("--tokens", type=int, default=100_000)
    options = parser.parse_args()
    model = {"folder": options.folder, "template": options.template}
    print("| Tokens | Rounds | Strict tools | Chat | Responses | Messages |\n" + "|---" * 6 + "|")
    with Driver("routes/reading_driver") as driver:
        for rounds, strict in [(100, False), (100, True), (500, False)]:
            print_row(driver, model, options.tokens, rounds, strict)


if __name__ == "__main__":
    main()
