"""The grammar driver, with what tests want to ask of it."""

import random
from contextlib import contextmanager

from support.driver import Driver

UNBOUNDED = 2**32 - 1


class Constrained:
    def __init__(self, driver, folder):
        self._driver = driver
        loaded = driver.ask(load=str(folder))
        self.eos = loaded["eos"]
        self.texts = [bytes.fromhex(text) for text in loaded["texts"]]
        self._ids = {}
        for id, text in enumerate(self.texts):
            self._ids.setdefault(text, []).append(id)
        self._rng = random.Random(0)

    def compile(self, *part):
        self._driver.ask(compile=part)
        self._rng.seed(0)
        return self

    def tokenize(self, text):
        """One of the ways to spell the text, at random."""
        rest, ids = text.encode(), []
        while rest:
            lengths = [n for n in range(1, min(len(rest), 16) + 1) if rest[:n] in self._ids]
            length = self._rng.choice([lengths[-1], self._rng.choice(lengths)])
            ids.append(self._rng.choice(self._ids[rest[:length]]))
            rest = rest[length:]
        return ids

    def _ids_of(self, pieces):
        lists = [[piece] if isinstance(piece, int) else self.tokenize(piece) for piece in pieces]
        return [id for ids in lists for id in ids]

    def accepts(self, *pieces):
        """Each piece is a text or a token's id."""
        return self._driver.ask(follow=self._ids_of(pieces))

    def allowed_after(self, *pieces):
        return set(self._driver.ask(allowed=self._ids_of(pieces)))

    def generate(self, seed, limit=300):
        """What random logits write, or None if it does not end by itself."""
        ids = self._driver.ask(generate=seed, limit=limit)
        return b"".join(self.texts[id] for id in ids).decode() if ids[-1] == self.eos else None


@contextmanager
def constrained(folder):
    with Driver("grammar/grammar_driver") as driver:
        yield Constrained(driver, folder)
