"""The speed table's rows for 4-bit weights, FP8 pages, gpt-oss and Gemma 4. `card` is as in
speed_core."""

from measuring import bench, card_reading, decode_rate, first_token_seconds, serve, verify
from model_rows import VARIED, decode_row, first_token_row, routing_row, serve_on_whole_card
from shapes import (
    GEMMA_26B,
    GEMMA_31B,
    GPT_OSS_20B,
    GPT_OSS_120B,
    LLAMA_8B,
    LLAMA_8B_INT4,
    QWEN_27B_INT4,
)
from speed_published import FP8_WITH_PAGES

SMALL_CARD_BYTES = 23e9
LONG_CONTEXT = 32_768


def four_bits(table, card):
    """The 8B in 4 bits."""
    with serve(LLAMA_8B_INT4) as server:
        decode_row(table, card, server, LLAMA_8B_INT4, 1, 430)
        decode_row(table, card, server, LLAMA_8B_INT4, 64, 10_000)
        first_token_row(table, server, LLAMA_8B_INT4, 2048, 54)
        verify(server)


def small_card(table, card):
    """Qwen3.5-27B in 4 bits at 32,768 tokens, within 23 GB of the card."""
    share = SMALL_CARD_BYTES / (card_reading("memory.total") * 2**20)
    flags = ["--gpu-memory-utilization", share, "--max-model-len", LONG_CONTEXT]
    flags += ["--max-num-seqs", 16, "--max-num-batched-tokens", 2048]
    with serve(QWEN_27B_INT4, *flags, pool_tokens="auto") as server:
        rate = decode_rate(server, 1, LONG_CONTEXT - 64, output=128)
        used = card_reading("memory.used") * 2**20
        case = f"{QWEN_27B_INT4.name}, 1 stream up to {LONG_CONTEXT:,} tokens"
        measured = f"{rate:.0f} tok/s in {used / 1e9:.1f} GB of the card"
        table.row(case, measured, "23 GB", used <= SMALL_CARD_BYTES)
        decode_row(table, card, server, QWEN_27B_INT4, 1)


def fp8_pages(table, card):
    """FP8 weights and pages, with 256 streams at 1,024 tokens and a long prompt."""
    with serve(LLAMA_8B, *FP8_WITH_PAGES) as server:
        rate = decode_rate(server, 256, 1024)
        case = "8B in FP8 with FP8 pages, 256 streams at 1,024"
        table.at_least(case, rate, "tok/s", 22_000)
        seconds = first_token_seconds(server, 8192)
        table.at_most("The same: first token of 8,192", seconds * 1000, "ms")
        verify(server)


def gpt_oss(table, card):
    """gpt-oss-20b."""
    with serve_on_whole_card(GPT_OSS_20B, "--log-routing") as server:
        decode_row(table, card, server, GPT_OSS_20B, 1, 450)
        rate = bench(server, 512, 1000, 1000, *VARIED)["output_tokens_per_second"]
        case = f"{GPT_OSS_20B.name}, 1,000 in, 1,000 out, 512 streams"
        table.at_least(case, rate, "output tok/s", 11_600)
        routing_row(table, server, GPT_OSS_20B, 512)
        first_token_row(table, server, GPT_OSS_20B, 8192)


def large_gpt_oss(table, card):
    """gpt-oss-120b."""
    with serve_on_whole_card(GPT_OSS_120B, "--log-routing") as server:
        decode_row(table, card, server, GPT_OSS_120B, 1)
        decode_row(table, card, server, GPT_OSS_120B, 64)
        routing_row(table, server, GPT_OSS_120B, 64)
        first_token_row(table, server, GPT_OSS_120B, 8192)


def gemma(table, card):
    """Gemma 4 26B-A4B and 31B."""
    for shape, goal in [(GEMMA_26B, 280), (GEMMA_31B, 46)]:
        # An H100 has no room for a longer context of the 31B.
        with serve_on_whole_card(shape, "--max-model-len", 10_000) as server:
            decode_row(table, card, server, shape, 1, goal)
            first_token_row(table, server, shape, 8192)
