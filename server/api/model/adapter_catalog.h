/* The adapters that requests can name. Any thread may make any call. A request holds the adapter
 * that its name had when it was read, so nothing that happens here changes a reply under way. */
#pragma once

#include "config/config.h"
#include "runtime/hub/hub.h"
#include "runtime/model/adapter.h"

struct adapter_catalog;

/* Both must outlive it. */
struct adapter_catalog *adapter_catalog_new(const struct config *config,
                                            const struct model_description *model,
                                            struct error *err);
void adapter_catalog_free(struct adapter_catalog *catalog); /* Accepts NULL. */
DEFINE_SCOPED(adapter_catalog)

/* Fetches and checks the adapter at `source.model`, which blocks, and then gives it the name. After
 * a failure the name means what it did. */
bool adapter_catalog_load(struct adapter_catalog *catalog, const char *name,
                          struct hub_request source, bool may_replace, struct error *err);
/* The same for each of --lora-modules, as `how` says. With `cache_only`, it passes over those of
 * the hub that are not here yet. */
bool adapter_catalog_load_configured(struct adapter_catalog *catalog, struct hub_request how,
                                     struct error *err);
bool adapter_catalog_unload(struct adapter_catalog *catalog, const char *name, struct error *err);

/* The caller lets go of it. NULL if there is none. */
struct adapter *adapter_catalog_find(struct adapter_catalog *catalog, const char *name);
/* In the order of their names' arrival. `visit` must not call the catalog. */
void adapter_catalog_visit(struct adapter_catalog *catalog,
                           void (*visit)(const struct adapter *, void *context), void *context);
