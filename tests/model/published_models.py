"""The settings of published checkpoints, with the keys that each spells out and those that it
leaves to its family's defaults. They are written from the models' descriptions, not downloaded."""

from model_folders import compressed_tensors
from support.models import longrope

SIZE_KEYS = [
    "hidden_size",
    "intermediate_size",
    "num_hidden_layers",
    "num_attention_heads",
    "num_key_value_heads",
    "vocab_size",
    "max_position_embeddings",
]


def family(architecture, model_type, **usual):
    def member(*sizes, **settings):
        identity = {"architectures": [architecture], "model_type": model_type}
        sized = dict(zip(SIZE_KEYS, sizes, strict=False))
        return identity | {"torch_dtype": "bfloat16"} | usual | sized | settings

    return member


def llama3_scaling(factor):
    return {
        "rope_type": "llama3",
        "factor": factor,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        "original_max_position_embeddings": 8192,
    }


def gemma_with_vision(**text):
    scaling = {"rope_type": "linear", "factor": 8.0}
    usual = {"model_type": "gemma3_text", "rope_scaling": scaling, "sliding_window": 1024}
    outer = family("Gemma3ForConditionalGeneration", "gemma3", eos_token_id=[1, 106])
    return outer(text_config=usual | text, vision_config={"model_type": "siglip_vision_model"})


llama = family("LlamaForCausalLM", "llama", rms_norm_eps=1e-5, rope_scaling=None, pretraining_tp=1)
mistral = family("MistralForCausalLM", "mistral", rms_norm_eps=1e-5, sliding_window=None)
qwen2 = family("Qwen2ForCausalLM", "qwen2", use_sliding_window=False, max_window_layers=28)
qwen3 = family("Qwen3ForCausalLM", "qwen3", head_dim=128, rope_theta=1000000, sliding_window=None)
gemma = family("Gemma3ForCausalLM", "gemma3_text", attn_logit_softcapping=None)
phi = family("Phi3ForCausalLM", "phi3", original_max_position_embeddings=4096, attention_bias=False)

TIED = {"tie_word_embeddings": True}
LLAMA31 = {"rope_theta": 5e5, "rope_scaling": llama3_scaling(8.0)}
LLAMA32 = {"rope_theta": 5e5, "rope_scaling": llama3_scaling(32.0), "head_dim": 64}
LLAMA31_8B = llama(4096, 14336, 32, 32, 8, 128256, 131072, **LLAMA31)
MINISTRAL = mistral(4096, 12288, 36, 32, 8, 131072, 131072, head_dim=128, rope_theta=1e8) | {
    "sliding_window": 32768,
    "layer_types": (["full_attention"] + ["sliding_attention"] * 3) * 9,
}
QWEN25_7B = qwen2(3584, 18944, 28, 28, 4, 152064, 32768, rope_theta=1e6, sliding_window=131072)
QWEN_YARN = {"type": "yarn", "factor": 4.0, "original_max_position_embeddings": 32768}
LONG_PHI = {"sliding_window": 262144, "rope_scaling": {"type": "longrope"} | longrope(48)}
STATIC_FP8 = {"quant_method": "fp8", "activation_scheme": "static", "ignored_layers": ["lm_head"]}
TENSOR_FP8 = compressed_tensors(strategy="tensor") | {"format": "naive-quantized"}

PUBLISHED = {
    "Llama-2-7B": llama(4096, 11008, 32, 32, 32, 32000, 4096, torch_dtype="float16"),
    "TinyLlama-1.1B": llama(2048, 5632, 22, 32, 4, 32000, 2048, rope_theta=1e4),
    "Llama-3.1-8B": LLAMA31_8B,
    "Llama-3.1-70B": llama(8192, 28672, 80, 64, 8, 128256, 131072, **LLAMA31),
    "Llama-3.2-1B": llama(2048, 8192, 16, 32, 8, 128256, 131072, **LLAMA32, **TIED),
    "Llama-3.1-8B-FP8": LLAMA31_8B | {"quantization_config": TENSOR_FP8},
    "Llama-3.1-8B-FP8-dynamic": LLAMA31_8B | {"quantization_config": compressed_tensors()},
    "Llama-3-8B-FP8": llama(4096, 14336, 32, 32, 8, 128256, 8192, rope_theta=5e5)
    | {"quantization_config": STATIC_FP8},
    "Mistral-7B-v0.1": mistral(4096, 14336, 32, 32, 8, 32000, 32768, sliding_window=4096),
    "Mistral-7B-v0.3": mistral(4096, 14336, 32, 32, 8, 32768, 32768, rope_theta=1e6),
    "Mistral-Nemo": mistral(5120, 14336, 40, 32, 8, 131072, 1024000, head_dim=128, rope_theta=1e6),
    "Ministral-8B": MINISTRAL,
    "Ministral-8B-resaved": MINISTRAL
    | {"architectures": ["MinistralForCausalLM"], "model_type": "ministral"},
    "Qwen2.5-7B": QWEN25_7B,
    "Qwen2.5-7B-YaRN": QWEN25_7B | {"rope_scaling": QWEN_YARN},
    "DeepSeek-R1-Distill-Qwen-7B": qwen2(3584, 18944, 28, 28, 4, 152064, 131072)
    | {"rope_theta": 10000, "sliding_window": 4096, "use_mrope": False},
    "Qwen3-0.6B": qwen3(1024, 3072, 28, 16, 8, 151936, 40960, **TIED),
    "Qwen3-8B": qwen3(4096, 12288, 36, 32, 8, 151936, 40960, max_window_layers=36),
    "gemma-3-1b": gemma(1152, 6912, 26, 4, 1, 262144, 32768, sliding_window=512)
    | {"rope_local_base_freq": 10000, "rope_scaling": None, "sliding_window_pattern": 6},
    "gemma-3-4b": gemma_with_vision(
        hidden_size=2560, intermediate_size=10240, num_hidden_layers=34
    ),
    "gemma-3-27b": gemma_with_vision(
        **dict(zip(SIZE_KEYS, [5376, 21504, 62, 32, 16], strict=False)),
        head_dim=128,
        query_pre_attn_scalar=168,
    ),
    "Phi-3-mini-4k": phi(3072, 8192, 32, 32, 32, 32064, 4096, sliding_window=2047),
    "Phi-3.5-mini": phi(3072, 8192, 32, 32, 32, 32064, 131072, **LONG_PHI),
    "phi-4": phi(5120, 17920, 40, 40, 10, 100352, 16384, rope_theta=250000, sliding_window=None)
    | {"original_max_position_embeddings": 16384},
    "Phi-4-mini": phi(3072, 8192, 32, 24, 8, 200064, 131072, **LONG_PHI, **TIED)
    | {"partial_rotary_factor": 0.75, "mlp_bias": False, "lm_head_bias": False},
}
