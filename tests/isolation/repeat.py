"""Runs a seeded mix of requests one at a time and without speculation, then repeats them with it
and under every kind of load, and counts the replies that differ in any bit. From the tests folder:

    python -m isolation.repeat MODEL --requests 200 --repeats 10000 --longest-prompt 8000

Flags that it does not know go to `bulkhead serve`, and BULKHEAD_TEST_DEVICE picks the device.
"""

import argparse
import json
import random
import sys
import tempfile
import time
from collections import Counter
from dataclasses import asdict, dataclass
from itertools import cycle, islice
from pathlib import Path

from isolation.replies import Reply, ask_all, guess
from support.adapters import lora_flags, random_adapter
from support.server import Server, wait_until

LONG_REPLY = 70
LONGEST_REPLY = 160
FIRST_PLAIN_TOKEN = 3
LONGEST_SHORT_PROMPT = 256
MOST_AT_ONCE = 256
PAGE_EDGES = [63, 64, 65, 129]
WORDS_ONLY = {"structured_outputs": {"regex": "[a-z]{1,9}( [a-z]{1,9})*"}}
RECORD = {"type": "object", "additionalProperties": {"type": "string", "maxLength": 12}}
RECORDS_ONLY = {"structured_outputs": {"json": {"type": "array", "items": RECORD, "minItems": 9}}}
FILTERED = {"allowed_token_ids": list(range(60, 90)), "bad_words": ["qq", "zx", "jq", "xj"]}
LOOPING = {
    "allowed_token_ids": [60, 61, 62],
    "repetition_detection": {"min_pattern_size": 2, "max_pattern_size": 8, "min_count": 3},
}
STOPPED = {"stop": ["th", "e ", "on"], "ignore_eos": False}


@dataclass(frozen=True)
class Load:
    name: str
    share: float  # Of the repeats.
    at_once: int
    warm: bool = False
    kill_worker: bool = False
    long_replies: bool = False  # Only these outgrow a full pool, and so force pre-emption.


@dataclass(frozen=True)
class Setup:
    loads: list
    rows: int | None = None
    small_pool: bool = False


@dataclass(frozen=True)
class Speculation:
    config: str = "auto"
    guessed: float = 0  # The share of the repeats that bring their reply as draft_token_ids.
    guess_errors: float = 0.2  # The share of wrong tokens there.


# Each is a new server, so they also compare across a restart of the whole daemon.
SETUPS = [
    Setup(
        [
            Load("2 at once", 0.01, 2),
            Load("7 at once", 0.03, 7),
            Load("33 at once", 0.08, 33),
            Load("256 at once", 0.3, 256),
            Load("warm cache", 0.2, 150, warm=True),
            Load("a worker killed", 0.1, 100, warm=True, kill_worker=True),
        ]
    ),
    Setup([Load("steps of 67 rows", 0.03, 24)], rows=67),
    Setup([Load("steps of 1,000 rows", 0.15, 200)], rows=1000),
    Setup(
        [
            Load("small pool", 0.04, 128),
            Load("pre-emption", 0.03, 128, long_replies=True),
            Load("pre-emption, warm", 0.03, 128, warm=True, long_replies=True),
        ],
        small_pool=True,
    ),
]


def random_sampling(rng):
    greedy = {"temperature": 0}
    seeded = {"temperature": rng.choice([0.6, 1.0, 1.4]), "seed": rng.getrandbits(52)}
    filters = rng.choice([{}, {"top_p": 0.9}, {"top_k": 40}, {"min_p": 0.05, "top_p": 0.95}])
    penalties = [{"frequency_penalty": 0.7, "presence_penalty": 0.3}, {"repetition_penalty": 1.2}]
    return rng.choice([greedy, seeded | filters]) | rng.choice([{}, {}, *penalties])


def random_requests(rng, count, vocabulary, longest_prompt):
    """Most prompts are short. A third begin alike, so that a warm cache shares between them."""

    def tokens(length):
        return rng.choices(range(FIRST_PLAIN_TOKEN, vocabulary), k=length)

    theme = tokens(longest_prompt)
    lengths = [longest_prompt, 1, *PAGE_EDGES]
    while len(lengths) < count:
        if rng.random() < 0.04:
            lengths.append(rng.randint(1, longest_prompt))
        else:
            lengths.append(int(LONGEST_SHORT_PROMPT ** rng.random()))

    requests = []
    for index, length in enumerate(min(length, longest_prompt) for length in lengths[:count]):
        shared = rng.randint(0, length) if index % 3 == 0 else 0
        long_reply = index % 8 == 2
        max_tokens = rng.randint(LONG_REPLY, LONGEST_REPLY) if long_reply else rng.randint(1, 24)
        scored = [{"echo": True}, {"prompt_logprobs": 1}] if length < 300 else [{}, {}]
        stopped = STOPPED | {"min_tokens": max_tokens // 2}
        special = [{"n": 3}, *scored, WORDS_ONLY, RECORDS_ONLY, FILTERED, LOOPING, stopped]
        extras = rng.choice([{}] * 8 + special) | {"priority": index % 3}
        prompt = theme[:shared] + tokens(length - shared)
        requests.append(
            {"prompt": prompt, "max_tokens": max_tokens} | random_sampling(rng) | extras
        )
    return requests


def read_vocabulary(model):
    config = json.loads((Path(model) / "config.json").read_text())
    return config.get("text_config", config)["vocab_size"]


class Trial:
    def __init__(self, model, flags, request_count, longest_prompt, seed, spare_tokens=0):
        self.model = model
        self.flags = flags
        self.context = longest_prompt + LONGEST_REPLY
        self.spare_tokens = spare_tokens
        self.rng = random.Random(seed)
        self.vocabulary = read_vocabulary(model)
        self.requests = random_requests(self.rng, request_count, self.vocabulary, longest_prompt)
        self.deck = self.shuffle_for_ever()
        self.solo = None
        self.repeats = 0
        self.differences = []
        self.cached_tokens = 0
        self.metrics = Counter()  # Summed over the servers of the repeats.

    def mix_adapters(self, count, folder):
        """Spreads the requests over the model and so many random adapters, which lack one slot."""
        ranks = cycle([16, 5, 24])
        adapters = {
            f"adapter-{seed}": random_adapter(self.model, folder / str(seed), seed, next(ranks))
            for seed in range(count)
        }
        self.flags = [*lora_flags(adapters, slots=max(count - 1, 1), rank=32), *self.flags]
        for request in self.requests:
            request["model"] = self.rng.choice([None, *adapters])

    def start(self, setup, speculative_config):
        roomy_pool = 4 * self.context + MOST_AT_ONCE * LONGEST_SHORT_PROMPT + self.spare_tokens
        flags = ["--max-model-len", self.context, "--max-num-seqs", MOST_AT_ONCE]
        flags += ["--kv-cache-tokens", self.context if setup.small_pool else roomy_pool]
        if setup.rows:
            flags += ["--max-num-batched-tokens", setup.rows]
        return Server(self.model, *flags, "--speculative-config", speculative_config, *self.flags)

    def ask_alone(self, references=None):
        """Reads the solo replies from the file `references` if it exists, or else writes it."""
        if references and references.exists():
            saved = json.loads(references.read_text())
            if saved["requests"] != self.requests:
                sys.exit(f"{references} holds another mix of requests; name a new file")
            self.solo = [Reply(**reply) for reply in saved["replies"]]
            return
        with self.start(SETUPS[0], "off") as server:
            began = time.monotonic()
            self.solo = ask_all(server, self.requests, at_once=1)
            report("solo", f"{len(self.solo)} requests", began)
        if references:
            replies = [asdict(reply) for reply in self.solo]
            references.write_text(json.dumps({"requests": self.requests, "replies": replies}))

    def shuffle_for_ever(self):
        """Each round deals every request once, in new company."""
        while True:
            yield from self.rng.sample(range(len(self.requests)), len(self.requests))

    def repeat_of(self, pick, speculation):
        if self.rng.random() >= speculation.guessed:
            return self.requests[pick]
        choice = self.rng.choice(self.solo[pick].choices)
        tokens = guess(self.rng, choice["token_ids"], speculation.guess_errors, self.vocabulary)
        if self.rng.random() < 0.25:  # Other drafts take over in the middle of the reply.
            tokens = tokens[: self.rng.randint(1, len(tokens))]
        return self.requests[pick] | {"draft_token_ids": tokens}

    def run_load(self, server, load, count, speculation):
        least_tokens = LONG_REPLY if load.long_replies else 0
        fitting = (pick for pick in self.deck if self.requests[pick]["max_tokens"] >= least_tokens)
        picks = list(islice(fitting, count))
        salt = {"cache_salt": "repeat"} if load.warm else {}

        def kill_once(index):
            if load.kill_worker and index == count // 3:
                workers = server.workers()
                workers[len(workers) // 2].kill()

        began = time.monotonic()
        bodies = [self.repeat_of(pick, speculation) | salt for pick in picks]
        replies = ask_all(server, bodies, load.at_once, kill_once)
        if load.kill_worker:
            wait_until(lambda: server.metrics()["worker_restarts_total"], "the restart")
        differences = [
            f"{load.name}, request {pick}: {reply.first_difference(self.solo[pick])}"
            for pick, reply in zip(picks, replies, strict=True)
            if reply != self.solo[pick]
        ]
        self.repeats += count
        self.differences += differences
        self.cached_tokens += sum(reply.cached_tokens for reply in replies)
        report(load.name, f"{len(differences)} of {count} differ", began)

    def run(self, repeats, speculation, references=None):
        self.ask_alone(references)
        for setup in SETUPS:
            with self.start(setup, speculation.config) as server:
                for load in setup.loads:
                    self.run_load(server, load, max(round(load.share * repeats), 2), speculation)
                self.metrics.update({name: int(total) for name, total in server.metrics().items()})
        metrics = self.metrics
        print(
            f"{len(self.differences)} of {self.repeats} repeats differ, with "
            f"{metrics['num_preemptions_total']} pre-emptions, {metrics['late_masks_total']} late "
            f"masks, {self.cached_tokens} cached tokens, {metrics['worker_restarts_total']} worker "
            f"restart, and {metrics['spec_decode_num_accepted_tokens_total']} of "
            f"{metrics['spec_decode_num_draft_tokens_total']} drafts accepted"
        )


def report(name, outcome, began):
    print(f"{name:22} {outcome:22} {time.monotonic() - began:6.1f} s", flush=True)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("model", help="a model's folder")
    parser.add_argument("--requests", type=int, default=200)
    parser.add_argument("--repeats", type=int, default=1000)
    parser.add_argument("--longest-prompt", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--spare-tokens", type=int, default=0, help="more KV pool, for large recurrent states"
    )
    parser.add_argument(
        "--references", type=Path, help="a file that keeps the solo replies for later trials"
    )
    parser.add_argument("--adapters", type=int, default=0, help="random ones to mix in")
    parser.add_argument("--speculative-config", default="auto", help="for the repeats: not dotted")
    parser.add_argument(
        "--guessed",
        type=float,
        default=Speculation.guessed,
        help="the share of repeats that bring their known reply as draft_token_ids",
    )
    parser.add_argument(
        "--guess-errors",
        type=float,
        default=Speculation.guess_errors,
        help="the share of those tokens that are made wrong",
    )
    options, flags = parser.parse_known_args()
    if options.requests < 3:
        parser.error("--requests must be at least 3, so that one has a long reply")
    trial = Trial(
        options.model,
        flags,
        options.requests,
        options.longest_prompt,
        options.seed,
        options.spare_tokens,
    )
    speculation = Speculation(options.speculative_config, options.guessed, options.guess_errors)
    with tempfile.TemporaryDirectory() as folder:
        if options.adapters > 0:
            trial.mix_adapters(options.adapters, Path(folder))
        trial.run(options.repeats, speculation, options.references)
    for difference in trial.differences[:10]:
        print(difference)
    return 1 if trial.differences else 0


if __name__ == "__main__":
    sys.exit(main())
