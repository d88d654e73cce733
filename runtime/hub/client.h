/* HTTP requests to the hub's one route, /REPOSITORY/resolve/REVISION/FILE, with retries. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/scoped.h"
#include "runtime/hub/hub.h"
#include "runtime/hub/partial.h"
#include "runtime/hub/response.h"

struct hub_client;

/* Borrows `request`. A client that is not patient tries once, and briefly. */
struct hub_client *hub_client_new(const struct hub_request *request, bool patient,
                                  struct error *err);
void hub_client_free(struct hub_client *client); /* Accepts NULL. */
DEFINE_SCOPED(hub_client)

/* Fills in `file` from its name. */
bool hub_client_describe(struct hub_client *client, const char *revision, struct hub_file *file,
                         struct error *err);
/* Appends what `partial` still lacks of the file. */
bool hub_client_download(struct hub_client *client, const struct hub_file *file,
                         struct hub_partial *partial, struct error *err);
