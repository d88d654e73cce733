#include "server/check.h"

#include "config/lora.h"
#include "config/overrides.h"
#include "config/speculative.h"
#include "runtime/hub/hub.h"
#include "runtime/model/description.h"
#include "runtime/ranks/placement/drafting.h"
#include "runtime/ranks/placement/pool_plan.h"
#include "runtime/text/template/jinja/jinja.h"
#include "runtime/text/template/sources.h"
#include "server/access/origin.h"
#include "server/api/model/adapter_catalog.h"
#include "server/model_request.h"

static bool check_drafter(const struct config *config, const struct model_description *model,
                          struct error *err)
{
    struct speculative_config wish;
    if (!speculative_config_read(config, &wish, err))
        return true; /* The settings' own check has said so. */
    struct drafting drafting;
    if (!drafting_choose(config, model, (struct hub_request){.cache_only = true}, &drafting, err))
        return err->code == ERROR_NOT_FOUND;
    if (drafting.is_optional || drafting.choice.method == DRAFTER_NONE)
        return true;
    SCOPED(model_description) *drafted = drafting_describe(&drafting.choice, model, err);
    return drafted != NULL;
}

static bool check_adapters(const struct config *config, const struct model_description *model,
                           struct error *err)
{
    struct problems of_settings = {0};
    lora_validate(config, &of_settings);
    if (of_settings.count > 0)
        return true; /* The settings' own check has said so. */
    SCOPED(adapter_catalog) *catalog = adapter_catalog_new(config, model, err);
    return catalog &&
           adapter_catalog_load_configured(catalog, (struct hub_request){.cache_only = true}, err);
}

static bool check_model(const struct config *config, struct error *err)
{
    struct problems of_settings = {0};
    overrides_validate(config, &of_settings);
    if (of_settings.count > 0)
        return true; /* The settings' own check has said so. */
    struct hub_request request = model_request(config);
    request.cache_only = true;
    SCOPED_MEMORY char *folder = hub_resolve(&request, err);
    if (!folder)
        return err->code == ERROR_NOT_FOUND;
    SCOPED(model_description) *description = model_description_open_to_serve(folder, config, err);
    uint32_t context;
    return description && pool_first_context(config, description->max_context, &context, err) &&
           check_drafter(config, description, err) && check_adapters(config, description, err);
}

static bool compiles(const struct buffer *source, struct error *err)
{
    SCOPED(jinja) *jinja = jinja_new(buffer_string(source), source->length, err);
    return jinja || error_prefix(err, "--chat-template");
}

static bool check_template(const char *override, struct error *err)
{
    SCOPED_BUFFER usual = {0};
    SCOPED_BUFFER for_tools = {0};
    return template_sources_read(NULL, override, &usual, &for_tools, err) &&
           compiles(&usual, err) && compiles(&for_tools, err);
}

void check_run(const struct config *config, struct problems *problems)
{
    struct error err;
    if (config->model && !check_model(config, &err))
        problems_add(problems, &err);
    if (config->chat_template && !check_template(config->chat_template, &err))
        problems_add(problems, &err);
    origins_warn_of_unusable(&config->allowed_origins);
}
