/* The requests of --verify and their solo replies, as --save writes and --compare reads them:
 *
 *   {format, version, route, fingerprint, cases: [{request, reply}]}
 *
 * A reply is a transcript. */
#pragma once

#include "clients/bench/target.h"

/* With `count` requests of the mix, and as yet neither replies nor a fingerprint. */
json_t *record_new(const struct target *target, uint32_t count, struct error *err);
/* It has at least one case, and each is whole. */
json_t *record_load(const char *path, const char *route, struct error *err);
