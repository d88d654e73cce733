/* The part of Jinja that chat templates use, set up as transformers sets it up. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "base/scoped.h"
#include "runtime/text/template/jinja/values/value.h"

struct jinja; /* A parsed template. It never changes, so any thread may use it. */

/* Copies the source. ERROR_UNSUPPORTED names syntax that we lack, and its line. A filter, test,
 * method or function that we lack is an error only once a rendering reaches it. */
struct jinja *jinja_new(const char *source, size_t length, struct error *err);
void jinja_free(struct jinja *jinja); /* Accepts NULL. */
DEFINE_SCOPED(jinja)

const char *jinja_source(const struct jinja *jinja);

/* The result lives in `space`, which also holds any failure. */
struct text jinja_render(const struct jinja *jinja, struct workspace *space, struct dict variables);
