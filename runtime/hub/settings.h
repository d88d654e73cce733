/* The hub's settings, from the environment variables that huggingface_hub reads. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/error.h"

const char *hub_setting_endpoint(void);
const char *hub_setting_offline(void); /* The variable that forbids the network, or NULL. */
bool hub_setting_withholds_token(void);
bool hub_setting_avoids_links(void);

/* These append to an empty buffer. Without a token it stays empty. */
bool hub_setting_cache_folder(struct buffer *folder, struct error *err);
bool hub_setting_token(struct buffer *token, struct error *err);
