#include "server/check.h"

#include "runtime/hub/hub.h"
#include "runtime/model/description.h"
#include "runtime/text/template/jinja/jinja.h"
#include "runtime/text/template/sources.h"
#include "server/access/origin.h"

static bool check_model(const struct config *config, struct error *err)
{
    struct hub_request request = {
        .model = config->model,
        .revision = config->revision,
        .without_weights = config->load_format == CONFIG_LOAD_DUMMY,
        .cache_only = true,
        .judge = model_description_judge,
    };
    SCOPED_MEMORY char *folder = hub_resolve(&request, err);
    if (!folder)
        return err->code == ERROR_NOT_FOUND;
    SCOPED(model_description) *description =
        model_description_open(folder, request.without_weights, err);
    return description != NULL;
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
