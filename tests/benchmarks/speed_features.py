"""The speed table's rows for reuse, grammars and other precisions. `card` is as in speed_core."""

import json
import statistics

from measuring import bench, decode_rate, first_token_seconds, serve, timed_turn, verify
from shapes import LLAMA_8B


def reuse(table, card):
    """A second turn, the same prompt in another scope, and the cost of wiping."""
    with serve(LLAMA_8B) as server:
        turns = []
        for conversation in range(5):
            history = list(range(2 + conversation, 8194 + conversation))
            cold, _ = timed_turn(server, history, f"cold {conversation}")
            warm, _ = timed_turn(server, history + [7] * 64, f"cold {conversation}")
            stranger, cached = timed_turn(server, history, f"stranger {conversation}")
            assert cached == 0
            turns.append((cold, warm, stranger))
    cold, warm, stranger = (statistics.median(times) for times in zip(*turns, strict=True))
    measured = f"{warm * 1000:.1f} ms, {cold / warm:.0f} times sooner than cold"
    table.row("Second turn after 8,192 salted tokens", measured, "5 times", cold / warm >= 5)
    change = stranger / cold - 1
    table.row("The same in another scope, against cold", f"{change:+.1%}", "10%", abs(change) < 0.1)

    # Salted pages stay in the pool, so none is wiped. A reply of 129 tokens fills its last page.
    with serve(LLAMA_8B) as server:
        rates = [
            bench(server, 256, 128, 129, *flags, waves=2)["output_tokens_per_second"]
            for flags in ([], ["--cache-salt", "kept"], ["--cache-salt", "kept"], [])
        ]
    cost = 1 - (rates[0] + rates[3]) / (rates[1] + rates[2])
    table.row("Cost of wiping at 128 in, 128 out", f"{cost:.1%}", "2%", cost < 0.02)


def grammar(table, card):
    """32 streams under a JSON schema."""
    fields = {
        "name": {"type": "string", "maxLength": 40},
        "age": {"type": "integer", "minimum": 0, "maximum": 150},
        "role": {"enum": ["admin", "user", "guest"]},
    }
    person = {"type": "object", "properties": fields, "required": list(fields)}
    schema = {"type": "array", "items": person | {"additionalProperties": False}, "minItems": 40}
    body = json.dumps({"structured_outputs": {"json": schema}})
    with serve(LLAMA_8B) as server:
        free = decode_rate(server, 32, 256, "--temperature", 1)
        bound = decode_rate(server, 32, 256, "--temperature", 1, "--extra-body", body)
    measured = f"{bound:,.0f} tok/s, {bound / free:.0%} of unconstrained"
    table.row("32 streams under a JSON schema", measured, "90%", bound / free >= 0.9)


def float16(table, card):
    """FP16 with FP32 sums and with FP16 sums."""
    for sums in ["fp32", "fp16"]:
        with serve(LLAMA_8B, "--dtype", "float16", "--compute-type", sums) as server:
            one = decode_rate(server, 1, 256)
            seconds = first_token_seconds(server, 2048)
            verify(server)
        measured = f"{one:.0f} tok/s; {seconds * 1000:.1f} ms"
        table.row(f"`float16` with {sums} sums: 1 stream; first token of 2,048", measured)


def offload(table, card):
    """Half of the weights in host memory."""
    layer_bytes = 2 * LLAMA_8B.layer_weights / LLAMA_8B.layers
    moved = 18 * layer_bytes  # The nearest to half of all weights.
    with serve(LLAMA_8B) as server:
        resident = first_token_seconds(server, 16_384, tries=3)
    with serve(LLAMA_8B, "--cpu-offload-gb", (moved - 1e6) / 2**30) as server:
        rate = decode_rate(server, 1, 256, output=12) * moved
        speed = resident / first_token_seconds(server, 16_384, tries=3)
    share = rate / card["link"]
    measured = f"{rate / 1e9:.1f} GB/s of weights"
    table.row("Half in host memory, decode", measured, "85% of the link", share >= 0.85, share)
    table.row("Half in host memory, a long prompt", f"{speed:.0%} of resident", "80%", speed >= 0.8)
