#include "runtime/engine/request/reuse_scope.h"

#include "config/config.h"

bool reuse_scope_choose(const struct config *config, const char *key, size_t key_length,
                        const char *salt, size_t salt_length, struct reuse_scope *scope,
                        struct error *err)
{
    *scope = (struct reuse_scope){0};
    enum toggle policy = config->enable_prefix_caching;
    if (policy == TOGGLE_OFF || (policy == TOGGLE_UNSET && salt_length == 0))
        return true;

    SCOPED_BUFFER message = {0};
    digest_append_field(&message, key, key_length);
    digest_append_field(&message, salt, salt_length);
    scope->enabled = digest_of_buffer(&message, &scope->digest, err);
    return scope->enabled;
}

const char *reuse_scope_describe_policy(const struct config *config)
{
    switch (config->enable_prefix_caching) {
    case TOGGLE_ON:
        return "prefix reuse: among all requests of one API key, or of one key and cache_salt "
               "(without --enable-prefix-caching it needs a cache_salt)";
    case TOGGLE_OFF:
        return "prefix reuse: off (without --no-enable-prefix-caching a cache_salt turns it on)";
    case TOGGLE_UNSET:
        break;
    }
    return "prefix reuse: only among requests with the same API key and cache_salt "
           "(--enable-prefix-caching adds each key's unsalted requests)";
}
