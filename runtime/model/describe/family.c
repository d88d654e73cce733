#include "runtime/model/describe/family.h"

#include "base/arithmetic.h"
#include "base/buffer.h"

static const struct module_names llama_modules = {
    .embedding = "embed_tokens",
    .final_norm = "norm",
    .layers = "layers",
    .attention_norm = "input_layernorm",
    .qkv = {"self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"},
    .query_norm = "self_attn.q_norm",
    .key_norm = "self_attn.k_norm",
    .attention_out = "self_attn.o_proj",
    .mlp_norm = "post_attention_layernorm",
    .mlp_in = {"mlp.gate_proj", "mlp.up_proj"},
    .mlp_out = "mlp.down_proj",
};

static const struct module_names gemma_modules = {
    .embedding = "embed_tokens",
    .final_norm = "norm",
    .layers = "layers",
    .attention_norm = "input_layernorm",
    .qkv = {"self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"},
    .query_norm = "self_attn.q_norm",
    .key_norm = "self_attn.k_norm",
    .attention_out = "self_attn.o_proj",
    .attention_post_norm = "post_attention_layernorm",
    .mlp_norm = "pre_feedforward_layernorm",
    .mlp_in = {"mlp.gate_proj", "mlp.up_proj"},
    .mlp_out = "mlp.down_proj",
    .mlp_post_norm = "post_feedforward_layernorm",
};

static const struct module_names phi_modules = {
    .embedding = "embed_tokens",
    .final_norm = "norm",
    .layers = "layers",
    .attention_norm = "input_layernorm",
    .qkv = {"self_attn.qkv_proj"},
    .attention_out = "self_attn.o_proj",
    .mlp_norm = "post_attention_layernorm",
    .mlp_in = {"mlp.gate_up_proj"},
    .mlp_out = "mlp.down_proj",
};

static const struct module_names gpt2_modules = {
    .embedding = "wte",
    .positions = "wpe",
    .final_norm = "ln_f",
    .layers = "h",
    .attention_norm = "ln_1",
    .qkv = {"attn.c_attn"},
    .attention_out = "attn.c_proj",
    .mlp_norm = "ln_2",
    .mlp_in = {"mlp.c_fc"},
    .mlp_out = "mlp.c_proj",
};

static const struct setting_names llama_settings = {
    .hidden = "hidden_size",
    .inner = "intermediate_size",
    .layers = "num_hidden_layers",
    .heads = "num_attention_heads",
    .context = "max_position_embeddings",
    .epsilon = "rms_norm_eps",
    .nonlinearity = "hidden_act",
};

static const struct setting_names gemma_settings = {
    .hidden = "hidden_size",
    .inner = "intermediate_size",
    .layers = "num_hidden_layers",
    .heads = "num_attention_heads",
    .context = "max_position_embeddings",
    .epsilon = "rms_norm_eps",
    .nonlinearity = "hidden_activation",
};

static const struct setting_names gpt2_settings = {
    .hidden = "n_embd",
    .inner = "n_inner",
    .layers = "n_layer",
    .heads = "n_head",
    .context = "n_positions",
    .epsilon = "layer_norm_epsilon",
    .nonlinearity = "activation_function",
};

static const struct setting_default llama_defaults[] = {
    {"max_position_embeddings", 2048},
    {"rms_norm_eps", 1e-6},
    {0},
};

static const struct setting_default mistral_defaults[] = {
    {"max_position_embeddings", 131072},
    {"num_key_value_heads", 8},
    {"rms_norm_eps", 1e-6},
    {"sliding_window", 4096},
    {0},
};

static const struct setting_default qwen2_defaults[] = {
    {"max_position_embeddings", 32768},
    {"max_window_layers", 28},
    {"rms_norm_eps", 1e-6},
    {"sliding_window", 4096},
    {0},
};

static const struct setting_default qwen3_defaults[] = {
    {"head_dim", 128},      {"max_position_embeddings", 32768}, {"max_window_layers", 28},
    {"rms_norm_eps", 1e-6}, {"sliding_window", 4096},           {0},
};

/* The multimodal checkpoints leave out every setting that has its default. */
static const struct setting_default gemma_defaults[] = {
    {"head_dim", 256},
    {"hidden_size", 2304},
    {"intermediate_size", 9216},
    {"max_position_embeddings", 131072},
    {"num_attention_heads", 8},
    {"num_hidden_layers", 26},
    {"num_key_value_heads", 4},
    {"query_pre_attn_scalar", 256},
    {"rms_norm_eps", 1e-6},
    {"rope_local_base_freq", 1e4},
    {"rope_theta", 1e6},
    {"sliding_window", 4096},
    {"sliding_window_pattern", 6},
    {"vocab_size", 262208},
    {0},
};

static const struct setting_default phi_defaults[] = {
    {"max_position_embeddings", 4096},
    {"original_max_position_embeddings", 4096},
    {"rms_norm_eps", 1e-5},
    {0},
};

static const struct setting_default gpt2_defaults[] = {
    {"layer_norm_epsilon", 1e-5},
    {"n_positions", 1024},
    {0},
};

static const struct family families[] = {
    {
        .name = "Llama",
        .architectures = {"LlamaForCausalLM"},
        .model_types = {"llama"},
        .modules = &llama_modules,
        .settings = &llama_settings,
        .defaults = llama_defaults,
        .nonlinearity = "silu",
        .qkv_bias = BIAS_BY_CONFIG,
        .attention_out_bias = BIAS_BY_CONFIG,
        .mlp_bias = BIAS_BY_CONFIG,
    },
    {
        .name = "Mistral",
        .architectures = {"MistralForCausalLM", "MinistralForCausalLM"},
        .model_types = {"mistral", "ministral"},
        .modules = &llama_modules,
        .settings = &llama_settings,
        .defaults = mistral_defaults,
        .nonlinearity = "silu",
        .fill_layers = slide_all_layers,
    },
    {
        .name = "Qwen2",
        .architectures = {"Qwen2ForCausalLM"},
        .model_types = {"qwen2"},
        .modules = &llama_modules,
        .settings = &llama_settings,
        .defaults = qwen2_defaults,
        .nonlinearity = "silu",
        .qkv_bias = BIAS_ALWAYS,
        .fill_layers = slide_upper_layers,
    },
    {
        .name = "Qwen3",
        .architectures = {"Qwen3ForCausalLM"},
        .model_types = {"qwen3"},
        .modules = &llama_modules,
        .settings = &llama_settings,
        .defaults = qwen3_defaults,
        .nonlinearity = "silu",
        .qkv_bias = BIAS_BY_CONFIG,
        .attention_out_bias = BIAS_BY_CONFIG,
        .fill_layers = slide_upper_layers,
        .qk_norm = true,
    },
    {
        .name = "Gemma 3",
        .architectures = {"Gemma3ForCausalLM", "Gemma3ForConditionalGeneration"},
        .model_types = {"gemma3_text", "gemma3"},
        .modules = &gemma_modules,
        .settings = &gemma_settings,
        .defaults = gemma_defaults,
        .nonlinearity = "gelu_pytorch_tanh",
        .qkv_bias = BIAS_BY_CONFIG,
        .attention_out_bias = BIAS_BY_CONFIG,
        .fill_layers = slide_by_pattern,
        .tied = true,
        .qk_norm = true,
        .gains_less_one = true,
        .scaled_embedding = true,
        .overflows_float16 = true,
    },
    {
        .name = "Phi-3",
        .architectures = {"Phi3ForCausalLM"},
        .model_types = {"phi3"},
        .modules = &phi_modules,
        .settings = &llama_settings,
        .defaults = phi_defaults,
        .nonlinearity = "silu",
        .fill_layers = slide_all_layers,
        .partial_rotation = true,
    },
    {
        .name = "GPT-2",
        .architectures = {"GPT2LMHeadModel"},
        .model_types = {"gpt2"},
        .modules = &gpt2_modules,
        .settings = &gpt2_settings,
        .defaults = gpt2_defaults,
        .nonlinearity = "gelu_new",
        .qkv_bias = BIAS_ALWAYS,
        .attention_out_bias = BIAS_ALWAYS,
        .mlp_bias = BIAS_ALWAYS,
        .tied = true,
        .plain_mlp = true,
        .layer_norm = true,
        .transposed = true,
    },
};

static bool is_either(const json_t *name, const char *const choices[2])
{
    return json_string_is(name, choices[0]) || (choices[1] && json_string_is(name, choices[1]));
}

const struct family *family_find(const json_t *config, struct error *err)
{
    const json_t *architecture = json_array_get(json_member(config, "architectures"), 0);
    const json_t *name = architecture ? architecture : json_member(config, "model_type");
    if (!json_is_string(name)) {
        error_set(err, ERROR_INVALID, "it names no architecture and no model_type");
        return NULL;
    }

    SCOPED_BUFFER known = {0};
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        const struct family *family = &families[i];
        if (is_either(name, architecture ? family->architectures : family->model_types))
            return family;
        buffer_printf(&known, "%s%s", i ? ", " : "", family->architectures[0]);
    }
    error_set(err, ERROR_UNSUPPORTED, "the architecture %.80s is not supported; these are: %s",
              json_string_value(name), buffer_string(&known));
    return NULL;
}
