"""The speed table's sections on the rows of `bulkhead bench --table`, which defines their loads.
`card` is as in speed_core."""

from measuring import Card, Table, bench, published_rows, serve
from model_rows import decode_row
from shapes import LLAMA_1B, LLAMA_8B
from support.server import Server

FP8 = ["--quantization", "fp8"]
FP8_WITH_PAGES = [*FP8, "--kv-cache-dtype", "fp8"]

# For a row, one for each of its figures.
Goals = dict[str, list[int]]
GOALS: Goals = {"prompt-32768": [1235], "arrivals": [55, 30], "exact": [0]}
FP8_GOALS: Goals = {"decode-1": [330], "load-512": [22_000], "prompt-2048": [30], "exact": [0]}
FP8_PAGES_GOALS: Goals = {"load-512": [28_400]}


def add_rows(
    table: Table,
    server: Server,
    goals: Goals,
    *names: str,
    prefix: str = "",
    limits: dict[str, float] | None = None,
) -> None:
    """The named rows, or else all. `limits` are the figures that the card would allow."""
    for name, row in published_rows(server, *names).items():
        if row["outcome"] != "measured":
            table.row(prefix + row["titles"][0], f"{row['outcome']}: {row['reason']}", met=False)
            continue
        limit = (limits or {}).get(name)
        for index, (title, figure) in enumerate(zip(row["titles"], row["figures"], strict=True)):
            goal = goals[name][index] if name in goals else None
            if title.endswith("tok/s"):
                table.at_least(prefix + title, figure, "", goal, limit and figure / limit)
            else:
                table.at_most(prefix + title, figure, "", goal)
        if name == "arrivals":
            gaps = row["details"]["between_tokens_ms"]
            case = "The same: median and longest gap, ms"
            table.row(prefix + case, f"{gaps['p50']:.1f} and {gaps['max']:.1f}")


def beside_vllm(table: Table, card: Card) -> None:
    """Every row of `bulkhead bench --table`, for the 8B in BF16."""
    with serve(LLAMA_8B) as server:
        add_rows(table, server, GOALS)


def beside_vllm_in_fp8(table: Table, card: Card) -> None:
    """Every row of `bulkhead bench --table`, for the 8B in FP8."""
    with serve(LLAMA_8B, *FP8) as server:
        add_rows(table, server, FP8_GOALS, prefix="FP8: ")


def one_stream(table: Table, card: Card) -> None:
    """One stream of the 1B and of the 8B."""
    for shape, goal in [(LLAMA_1B, 1060), (LLAMA_8B, None)]:
        with serve(shape, pool_tokens=65_536) as server:
            decode_row(table, card, server, shape, 1, goal)


def long_prompt(table: Table, card: Card) -> None:
    """The first token of 2,048, 8,192 and 32,768."""
    with serve(LLAMA_8B, pool_tokens=65_536) as server:
        add_rows(table, server, GOALS, "prompt-2048", "prompt-8192", "prompt-32768")


def arrivals(table: Table, card: Card) -> None:
    """First tokens and gaps at 16 arrivals a second."""
    with serve(LLAMA_8B) as server:
        add_rows(table, server, GOALS, "arrivals")


def fp8(table: Table, card: Card) -> None:
    """FP8 weights: one stream, 512 streams, a first token and exactness."""
    limits = {"decode-1": card["memory"] / (LLAMA_8B.decode_bytes(1, 256) - LLAMA_8B.layer_weights)}
    with serve(LLAMA_8B, *FP8) as server:
        add_rows(table, server, FP8_GOALS, *FP8_GOALS, prefix="FP8: ", limits=limits)


def fp8_load(table: Table, card: Card) -> None:
    """FP8 weights and pages at 128 in and 128 out, with 512 streams and with 1,024."""
    prefix = "FP8 with FP8 pages: "
    with serve(LLAMA_8B, *FP8_WITH_PAGES) as server:
        add_rows(table, server, FP8_PAGES_GOALS, "load-512", prefix=prefix)
    with serve(LLAMA_8B, *FP8_WITH_PAGES, "--max-num-seqs", 1024) as server:
        rate = bench(server, 1024, 128, 128, waves=3)["output_tokens_per_second"]
    table.at_least(f"{prefix}the same at 1,024 streams, with `--max-num-seqs 1024`", rate, "")
