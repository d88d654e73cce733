#include "config/pooling.h"

#include "config/object_keys.h"

static const struct object_key pooler_keys[] = {
    {"pooling_type", JSON_STRING}, {"seq_pooling_type", JSON_STRING}, {"use_activation", JSON_TRUE},
    {"normalize", JSON_TRUE},      {"dimensions", JSON_INTEGER},      {0},
};

json_t *pooling_config_read_pooler(const struct config *config, struct error *err)
{
    static const struct object_form form = {.keys = pooler_keys};
    return object_read("--pooler-config", config->pooler_config, &form, err);
}

void pooling_config_validate(const struct config *config, struct problems *problems)
{
    struct error err;
    SCOPED_JSON *pooler = pooling_config_read_pooler(config, &err);
    if (!pooler)
        problems_add(problems, &err);
    if (config->runner == CONFIG_RUNNER_GENERATE && config->convert != CONFIG_CONVERT_AUTO)
        problems_write(problems, "--convert needs --runner pooling or auto");
}
