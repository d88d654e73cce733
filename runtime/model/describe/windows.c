#include "runtime/model/describe/windows.h"

void check_layer_types(struct setting_reader *reader, uint32_t count)
{
    const json_t *types = json_member(reader->object, "layer_types");
    for (uint32_t layer = 0; types && layer < count; layer++) {
        const json_t *type = json_array_get(types, layer);
        if (json_array_size(types) != count || !json_is_string(type))
            setting_refuse(reader, ERROR_INVALID, "layer_types must be a list of %u names", count);
        else if (!json_string_is(type, "sliding_attention") &&
                 !json_string_is(type, "full_attention"))
            setting_refuse(reader, ERROR_UNSUPPORTED,
                           "layer_types has %.40s, which is not supported",
                           json_string_value(type));
    }
}

typedef bool sliding_rule(struct setting_reader *reader, uint32_t layer);

static void set_windows(struct setting_reader *reader, struct layer_spec *layers, uint32_t count,
                        uint32_t window, sliding_rule *rule)
{
    const json_t *types = json_member(reader->object, "layer_types");
    for (uint32_t i = 0; i < count; i++) {
        bool slides =
            types ? json_string_is(json_array_get(types, i), "sliding_attention") : rule(reader, i);
        if (slides && window > 0) {
            layers[i].window = window;
            layers[i].rotation = ROTATION_OF_SLIDING_LAYERS;
        }
    }
}

static uint32_t read_window(struct setting_reader *reader)
{
    return setting_count(reader, "sliding_window", 0, UINT32_MAX);
}

static bool is_any_layer(struct setting_reader *reader, uint32_t layer)
{
    (void)reader;
    (void)layer;
    return true;
}

void slide_all_layers(struct setting_reader *reader, struct layer_spec *layers, uint32_t count)
{
    set_windows(reader, layers, count, read_window(reader), is_any_layer);
}

static bool is_upper_layer(struct setting_reader *reader, uint32_t layer)
{
    return layer >= setting_real(reader, "max_window_layers", SETTING_REQUIRED, 0, UINT32_MAX);
}

void slide_upper_layers(struct setting_reader *reader, struct layer_spec *layers, uint32_t count)
{
    uint32_t window = setting_flag(reader, "use_sliding_window", false) ? read_window(reader) : 0;
    set_windows(reader, layers, count, window, is_upper_layer);
}

static bool is_within_pattern(struct setting_reader *reader, uint32_t layer)
{
    return (layer + 1) % setting_count(reader, "sliding_window_pattern", 6, MAX_LAYERS) != 0;
}

void slide_by_pattern(struct setting_reader *reader, struct layer_spec *layers, uint32_t count)
{
    set_windows(reader, layers, count, read_window(reader), is_within_pattern);
}
