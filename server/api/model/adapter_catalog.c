#include "server/api/model/adapter_catalog.h"

#include <pthread.h>
#include <string.h>

#include "base/file.h"
#include "config/lora.h"
#include "runtime/hub/names.h"

struct adapter_catalog {
    const struct config *config;
    const struct model_description *model;
    pthread_mutex_t lock;
    struct adapter **adapters;
    size_t count;
    size_t capacity;
};

struct adapter_catalog *adapter_catalog_new(const struct config *config,
                                            const struct model_description *model,
                                            struct error *err)
{
    struct adapter_catalog *catalog = malloc(sizeof *catalog);
    if (!catalog) {
        (void)error_out_of_memory(err);
        return NULL;
    }
    *catalog = (struct adapter_catalog){config, model, .lock = PTHREAD_MUTEX_INITIALIZER};
    return catalog;
}

void adapter_catalog_free(struct adapter_catalog *catalog)
{
    if (!catalog)
        return;
    for (size_t i = 0; i < catalog->count; i++)
        adapter_free(catalog->adapters[i]);
    free((void *)catalog->adapters);
    free(catalog);
}

/* Under the lock. The count if there is none. */
static size_t index_of(const struct adapter_catalog *catalog, const char *name)
{
    size_t index = 0;
    while (index < catalog->count && strcmp(catalog->adapters[index]->name, name) != 0)
        index++;
    return index;
}

static bool refuse_taken(const char *name, struct error *err)
{
    return error_set(err, ERROR_INVALID,
                     "the adapter \"%s\" has already been loaded; load_inplace replaces it", name);
}

/* Under the lock. */
static bool enter(struct adapter_catalog *catalog, struct adapter *adapter, bool may_replace,
                  struct error *err)
{
    size_t index = index_of(catalog, adapter->name);
    if (index < catalog->count && !may_replace)
        return refuse_taken(adapter->name, err);
    if (!ARRAY_RESERVE(catalog->adapters, catalog->capacity, index + 1))
        return error_out_of_memory(err);
    if (index < catalog->count)
        adapter_free(catalog->adapters[index]);
    else
        catalog->count++;
    catalog->adapters[index] = adapter_hold(adapter);
    return true;
}

bool adapter_catalog_load(struct adapter_catalog *catalog, const char *name,
                          struct hub_request source, bool may_replace, struct error *err)
{
    if (!lora_check_name(catalog->config, name, err))
        return false;
    SCOPED(adapter) *present = adapter_catalog_find(catalog, name);
    if (present && !may_replace)
        return refuse_taken(name, err);

    source.is_adapter = true;
    SCOPED_MEMORY char *folder = hub_resolve(&source, err);
    struct adapter_request request = {name, source.model, folder, catalog->config->max_lora_rank};
    SCOPED(adapter) *adapter = folder ? adapter_open(catalog->model, &request, err) : NULL;
    if (!adapter)
        return error_prefix(err, "the adapter \"%s\"", name);

    pthread_mutex_lock(&catalog->lock);
    bool entered = enter(catalog, adapter, may_replace, err);
    pthread_mutex_unlock(&catalog->lock);
    return entered;
}

bool adapter_catalog_load_configured(struct adapter_catalog *catalog, struct hub_request how,
                                     struct error *err)
{
    const struct text_list *modules = &catalog->config->lora_modules;
    for (size_t i = 0; i < modules->count; i++) {
        struct lora_module module;
        if (!lora_module_read(modules->items[i], &module, err))
            return false;
        how.model = module.path;
        bool may_be_absent =
            how.cache_only && hub_is_repository(module.path) && !file_exists(module.path);
        if (!adapter_catalog_load(catalog, module.name, how, false, err) &&
            !(may_be_absent && err->code == ERROR_NOT_FOUND))
            return false;
    }
    return true;
}

bool adapter_catalog_unload(struct adapter_catalog *catalog, const char *name, struct error *err)
{
    pthread_mutex_lock(&catalog->lock);
    size_t index = index_of(catalog, name);
    bool found = index < catalog->count;
    if (found) {
        adapter_free(catalog->adapters[index]);
        catalog->count--;
        memmove((void *)&catalog->adapters[index], (void *)&catalog->adapters[index + 1],
                (catalog->count - index) * sizeof(struct adapter *));
    }
    pthread_mutex_unlock(&catalog->lock);
    return found || error_set(err, ERROR_NOT_FOUND, "there is no adapter \"%.256s\"", name);
}

struct adapter *adapter_catalog_find(struct adapter_catalog *catalog, const char *name)
{
    pthread_mutex_lock(&catalog->lock);
    size_t index = index_of(catalog, name);
    struct adapter *adapter =
        index < catalog->count ? adapter_hold(catalog->adapters[index]) : NULL;
    pthread_mutex_unlock(&catalog->lock);
    return adapter;
}

void adapter_catalog_visit(struct adapter_catalog *catalog,
                           void (*visit)(const struct adapter *, void *context), void *context)
{
    pthread_mutex_lock(&catalog->lock);
    for (size_t i = 0; i < catalog->count; i++)
        visit(catalog->adapters[i], context);
    pthread_mutex_unlock(&catalog->lock);
}
