"""The speed to beat, and the card's limits. Prints them as JSON.

The baseline is a Llama-shaped decoder in PyTorch with random weights: cuBLAS, the better of cuDNN's
and FlashAttention's kernels, each layer through torch.compile, and the step in one CUDA graph. It
has no scheduler, paging, HTTP or exactness, so a server built on these kernels would be slower.
"""

import argparse
import json
import statistics
from functools import partial

import torch
import triton
import triton.language as tl
from shapes import LLAMA_1B, LLAMA_8B
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

# Sequences, new tokens in each, and context.
CASES = {
    LLAMA_8B: [(1, 1, 256), (32, 1, 1024), (256, 1, 1024), (1, 2048, 2048), (1, 8192, 8192)],
    LLAMA_1B: [(1, 1, 256)],
}


def random(*size):
    return torch.randn(*size, device="cuda", dtype=torch.bfloat16)


def median_seconds(work):
    work()
    work()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()
    times = []
    for _ in range(13):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) / 1000)
    return statistics.median(times[3:])


def norm(x, gain):
    return functional.rms_norm(x, gain.shape, gain, 1e-5)


def rotate(x, cos, sin):
    low, high = x.chunk(2, -1)
    return torch.cat((low * cos - high * sin, high * cos + low * sin), -1)


@torch.compile(dynamic=False)
def before_attention(x, gain, qkv, cos, sin):
    heads = functional.linear(norm(x, gain), qkv).view(*x.shape[:2], 48, -1).transpose(1, 2)
    q, k, v = heads.split((32, 8, 8), 1)
    return rotate(q, cos, sin), rotate(k, cos, sin), v


@torch.compile(dynamic=False)
def after_attention(x, attended, output, gain, gate_and_up, down):
    x = x + functional.linear(attended.transpose(1, 2).flatten(2), output)
    gate, up = functional.linear(norm(x, gain), gate_and_up).chunk(2, -1)
    return x + functional.linear(functional.silu(gate) * up, down)


class Decoder:
    def __init__(self, shape):
        hidden, inner = shape.hidden, shape.inner
        self.shape = shape
        self.layers = [
            (
                random(hidden),
                random(48 * shape.head_size, hidden) * 0.02,
                random(hidden, hidden) * 0.02,
                random(hidden),
                random(2 * inner, hidden) * 0.02,
                random(hidden, inner) * 0.02,
            )
            for _ in range(shape.layers)
        ]
        self.table = random(shape.vocabulary, hidden)
        self.head = random(shape.vocabulary, hidden) * 0.02
        self.last_gain = random(hidden)

    def step(self, tokens, cache, cos, sin):
        new = tokens.shape[1]
        x = self.table[tokens]
        for (gain, qkv, *rest), (keys, values) in zip(self.layers, cache, strict=True):
            q, k, v = before_attention(x, gain, qkv, cos, sin)
            torch._foreach_copy_([keys[:, :, -new:], values[:, :, -new:]], [k, v])
            attended = functional.scaled_dot_product_attention(
                q, keys, values, is_causal=new > 1, enable_gqa=True
            )
            x = after_attention(x, attended, *rest)
        return functional.linear(norm(x[:, -1], self.last_gain), self.head).argmax(-1)

    def step_seconds(self, sequences, new, context):
        size = (sequences, 8, context, self.shape.head_size)
        cache = [(random(*size), random(*size)) for _ in self.layers]
        tokens = torch.randint(self.shape.vocabulary, (sequences, new), device="cuda")
        angles = random(new, self.shape.head_size // 2)
        step = partial(self.step, tokens, cache, angles.cos(), angles.sin())
        times = []
        for backend in (SDPBackend.FLASH_ATTENTION, SDPBackend.CUDNN_ATTENTION):
            with torch.no_grad(), sdpa_kernel(backend):
                times.append(median_seconds(step))
        return min(times)


@triton.jit
def sum_pieces(values, sums, piece: tl.constexpr):
    index = tl.program_id(0).to(tl.int64)
    tl.store(
        sums + index, tl.sum(tl.load(values + index * piece + tl.arange(0, piece)).to(tl.float32))
    )


def memory_bytes_per_second():
    values, sums = random(2**32), torch.empty(2**20, device="cuda")

    def read(piece, warps):
        sum_pieces[(values.numel() // piece,)](values, sums, piece, num_warps=warps)

    choices = [(8192, 4), (16384, 8), (32768, 8)]
    return values.nbytes / min(median_seconds(partial(read, *choice)) for choice in choices)


def flops_per_second():
    rows, weights = random(8192, 4096), random(28672, 4096) * 0.02
    return (
        2 * len(rows) * weights.numel() / median_seconds(lambda: functional.linear(rows, weights))
    )


def link_bytes_per_second():
    host = torch.empty(2**29, dtype=torch.uint8, pin_memory=True)
    card = torch.empty_like(host, device="cuda")
    return host.nbytes / median_seconds(lambda: card.copy_(host, non_blocking=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limits-only", action="store_true", help="leave out the decoder")
    shapes = {} if parser.parse_args().limits_only else CASES
    torch._dynamo.config.cache_size_limit = 64
    figures = {
        "card": torch.cuda.get_device_name(),
        "memory": memory_bytes_per_second(),
        "flops": flops_per_second(),
        "link": link_bytes_per_second(),
    }
    for shape, cases in shapes.items():
        decoder = Decoder(shape)
        for case in cases:
            figures[shape.case_name(*case)] = decoder.step_seconds(*case)
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
