#include "runtime/hub/settings.h"

#include <ctype.h>
#include <pwd.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/utf8.h"

enum {
    MAX_TOKEN_FILE_BYTES = 4096
};

const char *hub_setting_endpoint(void)
{
    const char *endpoint = environment_value("HF_ENDPOINT");
    return endpoint ? endpoint : "https://huggingface.co";
}

static bool is_on(const char *variable)
{
    static const char *const truths[] = {"1", "on", "yes", "true"};
    const char *value = environment_value(variable);
    for (size_t i = 0; value && i < COUNT_OF(truths); i++) {
        if (strcasecmp(value, truths[i]) == 0)
            return true;
    }
    return false;
}

const char *hub_setting_offline(void)
{
    const char *variable =
        environment_value("HF_HUB_OFFLINE") ? "HF_HUB_OFFLINE" : "TRANSFORMERS_OFFLINE";
    return is_on(variable) ? variable : NULL;
}

bool hub_setting_withholds_token(void)
{
    return is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN");
}

bool hub_setting_avoids_links(void)
{
    return is_on("HF_HUB_DISABLE_SYMLINKS");
}

static bool append_user_home(struct buffer *out, struct error *err)
{
    const char *home = environment_value("HOME");
    char storage[4096];
    struct passwd entry;
    struct passwd *user = NULL;
    if (!home && getpwuid_r(getuid(), &entry, storage, sizeof storage, &user) == 0 && user)
        home = user->pw_dir;
    if (!home)
        return error_set(err, ERROR_INVALID, "this user has no home folder; set HF_HOME");
    buffer_append_string(out, home);
    return true;
}

/* Unit files and manifests have no shell to expand a leading "~". */
static bool append_path(struct buffer *out, const char *path, const char *suffix, struct error *err)
{
    if (path[0] == '~' && (path[1] == '/' || path[1] == '\0')) {
        if (!append_user_home(out, err))
            return false;
        path++;
    }
    buffer_printf(out, "%s%s", path, suffix);
    return buffer_check(out, err);
}

/* The path that a setting gives, or else `name` in huggingface_hub's home. */
static bool locate(const char *setting, const char *name, struct buffer *out, struct error *err)
{
    if (setting)
        return append_path(out, setting, "", err);

    const char *home = environment_value("HF_HOME");
    const char *caches = environment_value("XDG_CACHE_HOME");
    bool found = home ? append_path(out, home, "/", err)
                      : append_path(out, caches ? caches : "~/.cache", "/huggingface/", err);
    buffer_append_string(out, name);
    return found && buffer_check(out, err);
}

bool hub_setting_cache_folder(struct buffer *folder, struct error *err)
{
    return locate(environment_either("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"), "hub", folder, err);
}

static bool read_token_file(struct buffer *token, struct error *err)
{
    SCOPED_BUFFER path = {0};
    if (!locate(environment_value("HF_TOKEN_PATH"), "token", &path, err))
        return false;
    return !file_exists(path.data) || file_read(path.data, MAX_TOKEN_FILE_BYTES, token, err);
}

bool hub_setting_token(struct buffer *token, struct error *err)
{
    if (hub_setting_withholds_token())
        return true;
    const char *given = environment_either("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN");
    if (given)
        buffer_append_string(token, given);
    else if (!read_token_file(token, err))
        return false;

    buffer_drop_front(token, strspn(buffer_string(token), UTF8_BYTE_ORDER_MARK " \t\r\n"));
    while (token->length > 0 && isspace((uint8_t)token->data[token->length - 1]))
        buffer_truncate(token, token->length - 1);
    for (size_t i = 0; i < token->length; i++) {
        if (!isgraph((uint8_t)token->data[i]))
            return error_set(err, ERROR_INVALID,
                             "the Hugging Face token holds a space or a control character");
    }
    return buffer_check(token, err);
}
