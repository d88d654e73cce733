#include "clients/bench/record.h"

#include "clients/bench/mix.h"

enum {
    FORMAT_VERSION = 1,
};

static const char format_name[] = "bulkhead-verify-record";

json_t *record_new(const struct target *target, uint32_t count, struct error *err)
{
    SCOPED_JSON *record = json_pack("{s:s, s:i, s:s, s:n, s:[]}", "format", format_name, "version",
                                    FORMAT_VERSION, "route", target->route, "fingerprint", "cases");
    json_t *cases = json_member(record, "cases");
    for (uint32_t i = 0; cases && i < count; i++) {
        if (json_array_append_new(cases, json_pack("{s:o}", "request", mix_request(target, i))) !=
            0)
            break;
    }
    if (!cases || json_array_size(cases) < count) {
        error_out_of_memory(err);
        return NULL;
    }
    return MOVE(record);
}

static bool check(const json_t *record, const char *path, const char *route, struct error *err)
{
    if (!json_string_is(json_member(record, "format"), format_name))
        return error_set(err, ERROR_INVALID, "%s was not written by --save", path);
    if (json_integer_value(json_member(record, "version")) != FORMAT_VERSION)
        return error_set(err, ERROR_UNSUPPORTED, "%s is not in version %d of its format", path,
                         FORMAT_VERSION);
    if (!json_string_is(json_member(record, "route"), route))
        return error_set(err, ERROR_INVALID, "%s was saved with another --route", path);

    const json_t *cases = json_member(record, "cases");
    if (json_array_size(cases) == 0)
        return error_set(err, ERROR_INVALID, "%s holds no cases", path);
    size_t index;
    const json_t *test_case;
    json_array_foreach (cases, index, test_case) {
        if (!json_is_object(json_member(test_case, "request")) ||
            !json_is_object(json_member(test_case, "reply")))
            return error_set(err, ERROR_INVALID, "%s: case %zu is incomplete", path, index);
    }
    return true;
}

json_t *record_load(const char *path, const char *route, struct error *err)
{
    SCOPED_JSON *record = json_parse_file(path, err);
    return record && check(record, path, route, err) ? MOVE(record) : NULL;
}
