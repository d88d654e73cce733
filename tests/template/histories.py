"""Seeded histories. Every piece of text in one is a word that occurs nowhere else."""

import itertools
import json
import random
import re

from conversations import assistant, user

WORD = re.compile(r"(?:said|aside|thought)\d+x")


def words(value, *kinds):
    """`said` must reach any prompt. An `aside` stands beside calls; a `thought` is reasoning."""
    return [word for word in WORD.findall(json.dumps(value)) if word.startswith(kinds)]


class Histories:
    """A tidy one has only shapes that transformers takes too, though in any order."""

    def __init__(self, seed, tidy=False):
        self.random = random.Random(seed)
        self.numbers = itertools.count()
        self.tidy = tidy

    def word(self, kind="said"):
        return f"{kind}{next(self.numbers)}x"

    def rarely(self):
        return not self.tidy and self.random.random() < 0.2

    def content(self, kind="said"):
        if self.rarely():
            count = self.random.randint(1, 3)
            return [{"type": "text", "text": self.word(kind)} for _ in range(count)]
        return self.word(kind)

    def tools(self):
        schema = {"type": "object", "properties": {"key": {"type": "string"}}}
        details = {} if self.rarely() else {"description": "Acts.", "parameters": schema}
        function = {"name": self.word(), **details}
        return self.random.choice([None, [{"type": "function", "function": function}]])

    def instruction(self):
        role = "developer" if self.rarely() or self.rarely() else "system"
        return [{"role": role, "content": self.content()}]

    def question(self):
        return [user(self.content())]

    def reasoning(self):
        return {"reasoning": self.word("thought")} if self.random.random() < 0.3 else {}

    def answer(self):
        if self.rarely():
            thinking = {"type": "thinking", "thinking": self.word("thought")}
            return [assistant([thinking, {"type": "text", "text": self.word()}])]
        return [assistant(None if self.rarely() else self.content(), **self.reasoning())]

    def call(self):
        word = self.word()
        arguments = json.dumps({"key": word})
        if self.rarely():
            arguments = self.random.choice([arguments[:-2], word, f'["{word}"]', f'"{word}"'])
        number = next(self.numbers)
        return {
            "id": f"c{number}" if self.rarely() else f"call{number:05}",
            "type": "function",
            "function": {"name": "act", "arguments": arguments},
        }

    def result(self, call_id):
        content = self.content()
        if self.rarely():
            image = {"type": "image_url", "image_url": {"url": "data:,"}}
            content = [image, {"type": "text", "text": self.word()}]
        return {"role": "tool", "tool_call_id": call_id, "content": content}

    def tool_round(self):
        calls = [self.call() for _ in range(self.random.choice([1, 1, 2, 3]))]
        content = self.content("aside") if self.random.random() < 0.4 else None
        results = [self.result(call["id"]) for call in calls]
        if self.rarely():
            self.random.shuffle(results)
        return [assistant(content, tool_calls=calls, **self.reasoning()), *results]

    def history(self):
        turns = [self.instruction, self.question, self.question, self.answer, self.tool_round]
        count = self.random.randint(1, 7)
        messages = [message for _ in range(count) for message in self.random.choice(turns)()]
        if len(messages) > 1 and self.rarely():  # As a client that shortens its history does.
            del messages[self.random.randrange(len(messages))]
        return messages
