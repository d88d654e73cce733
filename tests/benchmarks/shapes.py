"""Model folders in the shapes of Llama 3, with random weights or none."""

import json
import shutil
from dataclasses import dataclass


@dataclass(frozen=True)
class Shape:
    name: str
    hidden: int
    inner: int
    layers: int
    heads: int
    head_size: int
    tied: bool = False
    kv_heads: int = 8
    vocabulary: int = 128_256

    def layer_matrices(self):
        attended, cached = self.heads * self.head_size, self.kv_heads * self.head_size
        return {
            "self_attn.q_proj": (attended, self.hidden),
            "self_attn.k_proj": (cached, self.hidden),
            "self_attn.v_proj": (cached, self.hidden),
            "self_attn.o_proj": (self.hidden, attended),
            "mlp.gate_proj": (self.inner, self.hidden),
            "mlp.up_proj": (self.inner, self.hidden),
            "mlp.down_proj": (self.hidden, self.inner),
        }

    @property
    def layer_weights(self):
        """Of all layers together."""
        return self.layers * sum(rows * columns for rows, columns in self.layer_matrices().values())

    @property
    def table_weights(self):
        return self.vocabulary * self.hidden

    @property
    def weight_bytes(self):
        return 2 * (self.layer_weights + self.table_weights * (1 if self.tied else 2))

    @property
    def token_bytes(self):
        """Of keys and values."""
        return self.layers * self.kv_heads * self.head_size * 4

    def decode_bytes(self, sequences, context):
        """What one step must read."""
        weights = self.layer_weights + self.table_weights
        return 2 * weights + sequences * context * self.token_bytes

    def prefill_flops(self, tokens):
        attention = self.layers * self.heads * self.head_size * tokens
        return 2 * tokens * (self.layer_weights + attention)

    def case_name(self, sequences, new, context):
        return f"{self.name} {sequences}x{new}x{context}"


LLAMA_1B = Shape("1B", hidden=2048, inner=8192, layers=16, heads=32, head_size=64, tied=True)
LLAMA_8B = Shape("8B", hidden=4096, inner=14336, layers=32, heads=32, head_size=128)
LLAMA_70B = Shape("70B", hidden=8192, inner=28672, layers=80, heads=64, head_size=128)


def write_description(shape, folder, tokenizer):
    """Enough for --load-format dummy."""
    config = {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        "dtype": "bfloat16",
        "hidden_size": shape.hidden,
        "intermediate_size": shape.inner,
        "num_hidden_layers": shape.layers,
        "num_attention_heads": shape.heads,
        "num_key_value_heads": shape.kv_heads,
        "head_dim": shape.head_size,
        "vocab_size": shape.vocabulary,
        "tie_word_embeddings": shape.tied,
        "max_position_embeddings": 131_072,
        "rms_norm_eps": 1e-5,
        "rope_theta": 500_000.0,
        "bos_token_id": 0,
        "eos_token_id": 1,
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    shutil.copy(tokenizer, folder / "tokenizer.json")
    return folder


def write_weights(shape, folder):
    """One file for each layer, and one for the rest."""
    import torch
    from safetensors.torch import save_file

    def matrix(rows, columns):
        return (torch.randn(rows, columns, device="cuda") * 0.02).bfloat16().cpu()

    def gain():
        return torch.ones(shape.hidden, dtype=torch.bfloat16)

    def shards():
        for layer in range(shape.layers):
            tensors = {name: matrix(*size) for name, size in shape.layer_matrices().items()}
            tensors |= {"input_layernorm": gain(), "post_attention_layernorm": gain()}
            yield {f"model.layers.{layer}.{name}.weight": t for name, t in tensors.items()}
        tables = ["model.embed_tokens"] if shape.tied else ["model.embed_tokens", "lm_head"]
        rest = {f"{name}.weight": matrix(shape.vocabulary, shape.hidden) for name in tables}
        yield rest | {"model.norm.weight": gain()}

    torch.manual_seed(0)
    files = {}
    for number, tensors in enumerate(shards()):
        name = f"model-{number:05}.safetensors"
        save_file(tensors, folder / name)
        files |= dict.fromkeys(tensors, name)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}))
