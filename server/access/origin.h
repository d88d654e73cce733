/* Which web pages may call the server from a browser. */
#pragma once

#include <stdbool.h>

#include "config/config.h"

/* An entry may be the address of any page of its site. */
bool origin_is_listed(const struct text_list *allowed, const char *origin);
void origins_warn_of_unusable(const struct text_list *allowed);
/* The page came from this server, going by the request's Host header, which may be NULL. */
bool origin_is_own(const char *origin, const char *host);
/* The origin names an address or localhost, so no stranger's DNS can have pointed it here. */
bool origin_is_literal(const char *origin);
