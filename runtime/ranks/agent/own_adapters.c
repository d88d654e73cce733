#include "runtime/ranks/agent/own_adapters.h"

#include "base/log.h"
#include "config/lora.h"
#include "runtime/model/adapters/peft_files.h"

static bool obtain(struct own_adapter *adapter, const char *setting, struct hub_request fetching,
                   struct error *err)
{
    struct lora_module module;
    if (!lora_module_read(setting, &module, err))
        return false;
    fetching.model = module.path;
    fetching.is_adapter = true;
    SCOPED_MEMORY char *folder = hub_resolve(&fetching, err);
    SCOPED(peft_files) *files = folder ? peft_files_open(folder, err) : NULL;
    if (!files || !peft_files_digest(files, &adapter->digest, err))
        return error_prefix(err, "the adapter \"%s\"", module.name);
    adapter->folder = MOVE(folder);
    return true;
}

bool own_adapters_gather(struct own_adapters *adapters, const struct config *config,
                         struct hub_request fetching, struct error *err)
{
    const struct text_list *modules = &config->lora_modules;
    if (adapters->count < modules->count) {
        adapters->items = calloc(modules->count, sizeof *adapters->items);
        if (!adapters->items)
            return error_out_of_memory(err);
        adapters->count = modules->count;
    }
    for (size_t i = 0; i < adapters->count; i++) {
        struct error absence;
        struct own_adapter *adapter = &adapters->items[i];
        if (!adapter->folder && !obtain(adapter, modules->items[i], fetching, &absence))
            log_warning("%s", absence.message);
    }
    return true;
}

void own_adapters_release(struct own_adapters *adapters)
{
    for (size_t i = 0; i < adapters->count; i++)
        free(adapters->items[i].folder);
    free(adapters->items);
}

const char *own_adapters_find(const struct own_adapters *adapters, const struct digest *digest)
{
    for (size_t i = 0; i < adapters->count; i++) {
        if (adapters->items[i].folder && digest_equal(&adapters->items[i].digest, digest))
            return adapters->items[i].folder;
    }
    return NULL;
}
