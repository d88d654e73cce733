#include "server/formats/vectors/common.h"

#include <inttypes.h>
#include <math.h>
#include <time.h>

#include "server/formats/members.h"

void vectors_open_reply(const struct reply *reply, const char *id_prefix, const char *name,
                        struct buffer *out)
{
    buffer_printf(out, "{\"id\":\"%s%s\",\"object\":\"list\",\"created\":%" PRId64, id_prefix,
                  reply->id, (int64_t)time(NULL));
    write_model_members(reply, out);
    buffer_printf(out, ",\"%s\":[", name);
}

void vectors_close_reply(const struct reply *reply, struct buffer *out)
{
    const struct usage *usage = &reply->usage;
    buffer_printf(out,
                  "],\"usage\":{\"prompt_tokens\":%" PRIu64 ",\"total_tokens\":%" PRIu64
                  ",\"prompt_tokens_details\":{\"cached_tokens\":%" PRIu64 "}}}",
                  usage->prompt_tokens, usage->prompt_tokens, usage->cached_tokens);
}

void vectors_spell_float(float value, struct buffer *out)
{
    buffer_printf(out, value == truncf(value) ? "%.1f" : "%.9g", value);
}
