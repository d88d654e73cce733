"""The speed table's rows for adapters, new weights and scores. `card` is as in speed_core."""

import statistics
import time

from measuring import CACHE, decode_rate, first_token_seconds, model_folder, seeds, serve
from shapes import LLAMA_8B
from support.adapters import SETTINGS, lora_flags, random_adapter

ADAPTER_COUNT = 8
TRIES = 3


def adapter_folders():
    """Of rank 16, on every matrix."""
    folders = {}
    for seed in range(ADAPTER_COUNT):
        folder = folders[f"adapter-{seed}"] = CACHE / f"{LLAMA_8B.name}-adapter-{seed}"
        if not (folder / SETTINGS).exists():
            random_adapter(model_folder(LLAMA_8B), folder, seed)
    return folders


def seconds_to_token(server, *admin_calls, **fields):
    start = time.monotonic()
    for call in admin_calls:
        server.admin(*call)
    server.complete([next(seeds)] * 16, max_tokens=1, **fields)
    return time.monotonic() - start


def adapters(table, card):
    """Requests over 8 adapters, and what LoRA costs when it is unused."""
    folders = adapter_folders()
    mixed = ["--lora-modules", *folders]

    def speeds(server, *flags):
        rates = [decode_rate(server, streams, 256, *flags) for streams in (32, 1)]
        return [*rates, first_token_seconds(server, 2048, *flags)]

    with serve(LLAMA_8B) as server:
        plain = speeds(server)
    with serve(LLAMA_8B, *lora_flags(folders)) as server:
        unused = speeds(server)
        loading = statistics.median(seconds_to_token(server, model=name) for name in folders)
        used = speeds(server, *mixed)

    share = used[0] / plain[0]
    measured = f"{used[0]:,.0f} tok/s, {share:.0%} of a server without LoRA"
    table.row("32 streams over 8 adapters of rank 16", measured, "85%", share >= 0.85)
    measured = f"{used[1] / plain[1]:.0%}; {plain[2] / used[2]:.0%}"
    table.row("With an adapter: 1 stream; first token of 2,048", measured)
    measured = f"{unused[0] / plain[0]:.0%}; {unused[1] / plain[1]:.0%}; {plain[2] / unused[2]:.0%}"
    table.row("LoRA on but unused: 32 streams; 1 stream; first token of 2,048", measured)
    table.row("First token of an adapter that is in no slot", f"{loading * 1000:.0f} ms")


def new_weights(table, card):
    """New weights, and waking from sleep."""
    folder = model_folder(LLAMA_8B, with_weights=True)
    update = [("/pause",), ("/update_weights", {"weight_dir": str(folder)}), ("/resume",)]
    with serve(LLAMA_8B, "--enable-admin-routes", from_files=True) as server:
        updating = statistics.median(seconds_to_token(server, *update) for _ in range(TRIES))
        wakes = []
        for _ in range(TRIES):
            server.admin("/sleep")
            wakes.append(seconds_to_token(server, ("/wake_up",)))
    waking = statistics.median(wakes)
    case = "New weights from the page cache, from pause to the next token"
    table.row(case, f"{updating:.2f} s", "3 s", updating <= 3)
    table.row("Wake to the first token", f"{waking:.2f} s", "3 s", waking <= 3)


def prompt_scores(table, card):
    """The log-probabilities of a prompt of 8,192 tokens."""

    def seconds(server, **fields):
        """Until the whole reply has come, before the client parses it."""
        first = next(seeds)
        body = {"prompt": list(range(first, first + 8192)), "max_tokens": 1, **fields}
        start = time.monotonic()
        server.post("/v1/completions", body).raise_for_status()
        return time.monotonic() - start

    with serve(LLAMA_8B, pool_tokens=65_536) as server:
        pairs = [(seconds(server), seconds(server, prompt_logprobs=1)) for _ in range(7)]
    plain, scored = (statistics.median(times) for times in zip(*pairs, strict=True))
    measured = f"{scored * 1000:.0f} ms, {scored / plain:.2f} times the plain first token"
    table.row("`prompt_logprobs: 1` on 8,192 tokens", measured, "1.2 times", scored <= 1.2 * plain)
