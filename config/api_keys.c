/* A key file has a line for each key: "name: key", "name=key", "name key" or the key alone. Blank
 * lines and comments after # are skipped. */
#include "config/api_keys.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/ascii.h"
#include "base/file.h"
#include "config/saved_text.h"

enum {
    MAX_KEYS = 4096,
    SHORTEST_SURE_KEY = 12, /* A line this long that ends in = is a key: 64 bits in base64. */
};

static const char blanks[] = " \t";

struct entry {
    struct api_key key;
    size_t line; /* 0 for a key from --api-key. */
};

struct api_keys {
    struct entry *entries;
    size_t count;
    size_t capacity;
    size_t unnamed_count;
};

static struct api_keys *api_keys_new(struct error *err)
{
    struct api_keys *keys = calloc(1, sizeof *keys);
    if (!keys)
        error_out_of_memory(err);
    return keys;
}

void api_keys_free(struct api_keys *keys)
{
    if (keys)
        free(keys->entries);
    free(keys);
}

static bool may_be_in_name(char letter)
{
    return isalnum((uint8_t)letter) || byte_is_one_of(letter, "._@-");
}

static bool set_name(struct api_key *key, const char *name, struct error *err)
{
    if (!*name || strlen(name) >= sizeof key->name)
        return error_set(err, ERROR_INVALID, "a key's name has 1 to %zu characters",
                         sizeof key->name - 1);
    for (const char *letter = name; *letter; letter++) {
        if (!may_be_in_name(*letter))
            return error_set(err, ERROR_INVALID,
                             "a key's name takes only letters, digits and the signs . _ @ -");
    }
    memcpy(key->name, name, strlen(name) + 1);
    return true;
}

static bool set_secret(struct api_key *key, const char *secret, struct error *err)
{
    if (!*secret)
        return error_set(err, ERROR_INVALID, "the key is empty");
    for (const char *letter = secret; *letter; letter++) {
        if (!isgraph((uint8_t)*letter))
            return error_set(err, ERROR_INVALID, "a key takes only visible ASCII characters");
    }
    return digest_compute(secret, strlen(secret), &key->digest, err);
}

static bool check_unique(const struct api_keys *keys, const struct api_key *key, struct error *err)
{
    for (const struct entry *other = keys->entries; other < keys->entries + keys->count; other++) {
        bool same_name = strcmp(other->key.name, key->name) == 0;
        if (!same_name && !digest_equal(&other->key.digest, &key->digest))
            continue;
        const char *what = same_name ? "name" : "key";
        if (other->line == 0)
            return error_set(err, ERROR_INVALID, "--api-key has the same %s already", what);
        return error_set(err, ERROR_INVALID, "line %zu has the same %s already", other->line, what);
    }
    return true;
}

/* `name` may be NULL. */
static bool add_key(struct api_keys *keys, const char *name, const char *secret, size_t line,
                    struct error *err)
{
    if (keys->count == MAX_KEYS)
        return error_set(err, ERROR_TOO_LARGE, "there are more than %d keys", MAX_KEYS);
    if (!ARRAY_RESERVE(keys->entries, keys->capacity, keys->count + 1))
        return error_out_of_memory(err);

    struct entry entry = {.line = line};
    if (!name)
        (void)snprintf(entry.key.name, sizeof entry.key.name, "key-%zu", ++keys->unnamed_count);
    if ((name && !set_name(&entry.key, name, err)) || !set_secret(&entry.key, secret, err) ||
        !check_unique(keys, &entry.key, err))
        return false;
    keys->entries[keys->count++] = entry;
    return true;
}

static char *trim(char *text)
{
    text += strspn(text, blanks);
    size_t length = strlen(text);
    while (length > 0 && strchr(blanks, text[length - 1]))
        length--;
    text[length] = '\0';
    return text;
}

static char *unquote(char *text)
{
    text = trim(text);
    size_t length = strlen(text);
    if (length < 2 || !strchr("\"'", text[0]) || text[length - 1] != text[0])
        return text;
    text[length - 1] = '\0';
    return text + 1;
}

static char *without_comment(char *line)
{
    for (char *mark = strchr(line, '#'); mark; mark = strchr(mark + 1, '#')) {
        if (mark == line || strchr(blanks, mark[-1])) {
            *mark = '\0';
            break;
        }
    }
    return trim(line);
}

/* Whether one = after these letters completes base64, in its plain or its URL alphabet. */
static bool is_base64_before_padding(const char *letters, size_t count)
{
    static const char ending_in_two_zero_bits[] = "AEIMQUYcgkosw048";
    for (size_t i = 0; i < count; i++) {
        if (!isalnum((uint8_t)letters[i]) && !byte_is_one_of(letters[i], "+/-_"))
            return false;
    }
    return count % 4 == 3 && byte_is_one_of(letters[count - 1], ending_in_two_zero_bits);
}

/* A line such as `batch=` must not become a key that anyone could guess. */
static bool is_name_without_key(const char *text)
{
    size_t count = 0;
    while (may_be_in_name(text[count]))
        count++;
    return strcmp(text + count, "=") == 0 && strlen(text) < SHORTEST_SURE_KEY &&
           !is_base64_before_padding(text, count);
}

/* A key alone may end in base64's padding, and in a closing quote. `name=""` is no such key. */
static bool is_key_alone(const char *name_end)
{
    if (strcmp(name_end, "=\"\"") == 0 || strcmp(name_end, "=''") == 0)
        return false;
    return name_end[strspn(name_end, "=\"'")] == '\0';
}

static bool read_line(struct api_keys *keys, char *text, size_t line, struct error *err)
{
    text = without_comment(text);
    if (!*text)
        return true;
    if (is_name_without_key(text))
        return error_set(err, ERROR_INVALID,
                         "no key follows the name; if this line is itself a key, put it in quotes");

    char *name_end = text + strcspn(text, ":= \t");
    if (is_key_alone(name_end))
        return add_key(keys, NULL, unquote(text), line, err);

    char *secret = name_end + strspn(name_end, blanks);
    secret += *secret == ':' || *secret == '=';
    *name_end = '\0';
    return add_key(keys, unquote(text), unquote(secret), line, err);
}

static bool read_lines(struct api_keys *keys, const char *path, const char *bytes, size_t length,
                       struct error *err)
{
    SCOPED_BUFFER text = {0};
    if (!saved_text_decode(path, bytes, length, &text, err))
        return false;
    size_t count_before = keys->count;
    char *rest = text.data;
    for (size_t line = 1; rest; line++) {
        if (!read_line(keys, strsep(&rest, "\n"), line, err))
            return error_prefix(err, "%s:%zu", path, line);
    }
    /* An emptied file must not leave the server open. */
    return keys->count > count_before || error_set(err, ERROR_INVALID, "%s holds no key", path);
}

struct api_keys *api_keys_parse(const char *path, const char *bytes, size_t length,
                                struct error *err)
{
    SCOPED(api_keys) *keys = api_keys_new(err);
    return keys && read_lines(keys, path, bytes, length, err) ? MOVE(keys) : NULL;
}

struct api_keys *api_keys_load(const struct config *config, struct error *err)
{
    SCOPED(api_keys) *keys = api_keys_new(err);
    if (!keys)
        return NULL;
    for (size_t i = 0; i < config->api_key.count; i++) {
        if (!add_key(keys, NULL, config->api_key.items[i], 0, err)) {
            error_prefix(err, "--api-key");
            return NULL;
        }
    }
    const char *path = config->api_key_file;
    SCOPED_BUFFER bytes = {0};
    if (path && (!file_read(path, MAX_SAVED_TEXT_BYTES, &bytes, err) ||
                 !read_lines(keys, path, bytes.data, bytes.length, err)))
        return NULL;
    return MOVE(keys);
}

size_t api_keys_count(const struct api_keys *keys)
{
    return keys->count;
}

const struct api_key *api_keys_at(const struct api_keys *keys, size_t index)
{
    return &keys->entries[index].key;
}

const struct api_key *api_keys_find(const struct api_keys *keys, const char *text, size_t length)
{
    struct error err;
    struct digest digest;
    if (!digest_compute(text, length, &digest, &err))
        return NULL;
    const struct api_key *found = NULL;
    for (size_t i = 0; i < keys->count; i++) {
        if (digest_equal(&keys->entries[i].key.digest, &digest))
            found = &keys->entries[i].key;
    }
    return found;
}
