"""A model so small that a test measures the server alone. It needs no torch."""

from support.models import dummy_model
from support.server import Server, with_defaults

ENDLESS = {"prompt": "go", "max_tokens": 1 << 20, "ignore_eos": True}


def micro_model(folder):
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 1}
    heads = {"num_attention_heads": 1, "num_key_value_heads": 1}
    return dummy_model(folder, **sizes, **heads, max_position_embeddings=1 << 20)


def micro_server(folder, *flags, **options):
    """By default the context is long enough that ENDLESS does not end within a test."""
    defaults = {"--kv-cache-tokens": 1 << 18, "--threads": 1, "--served-model-name": "micro"}
    return Server(folder, "--load-format", "dummy", *with_defaults(flags, defaults), **options)
