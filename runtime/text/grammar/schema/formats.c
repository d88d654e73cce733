#include "runtime/text/grammar/schema/formats.h"

#include "base/arithmetic.h"

/* RFC 3339, without year 0 and leap seconds, which common parsers refuse. */
#define QUARTER "(0[48]|[2468][048]|[13579][26])"
#define DATE                                                                                       \
    "((?!0000)\\d{4}-((0[13578]|1[02])-(0[1-9]|[12]\\d|3[01])|(0[469]|11)-(0[1-9]|[12]\\d|30)"     \
    "|02-(0[1-9]|1\\d|2[0-8]))|(\\d\\d" QUARTER "|" QUARTER "00)-02-29)"
#define HOUR_AND_MINUTE "([01]\\d|2[0-3]):[0-5]\\d"
#define TIME HOUR_AND_MINUTE ":[0-5]\\d(\\.\\d{1,9})?(Z|[+-]" HOUR_AND_MINUTE ")"
#define DURATION_TIME "T(\\d+H(\\d+M(\\d+S)?)?|\\d+M(\\d+S)?|\\d+S)"
#define DURATION_DATE "(\\d+Y(\\d+M(\\d+D)?)?|\\d+M(\\d+D)?|\\d+D)"

#define LABEL "[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?"
#define MAIL_WORD "[\\w!#$%&'*+/=?^`{|}~-]+"

#define BASE64 "[A-Za-z0-9+/]"
#define HEX "[0-9A-Fa-f]"
#define OCTET "(25[0-5]|2[0-4]\\d|1\\d\\d|[1-9]?\\d)"
#define IPV4 OCTET "(\\." OCTET "){3}"
/* RFC 3986: `::` stands for at least one group, and the last two may be an IPv4 address. */
#define GROUP HEX "{1,4}"
#define GROUPS(count) "(" GROUP ":){" #count "}"
#define BEFORE_GAP(most) "((" GROUP ":){0," #most "}" GROUP ")?::"
#define AROUND_GAP(most_before, after) BEFORE_GAP(most_before) GROUPS(after)
#define EARLY_GAP AROUND_GAP(0, 4) "|" AROUND_GAP(1, 3) "|" AROUND_GAP(2, 2) "|" AROUND_GAP(3, 1)
#define FIRST_SIX "(" GROUPS(6) "|::" GROUPS(5) "|" EARLY_GAP "|" BEFORE_GAP(4) ")"
#define LAST_TWO "(" GROUP ":" GROUP "|" IPV4 ")"
#define IPV6 "(" FIRST_SIX LAST_TWO "|" BEFORE_GAP(5) GROUP "|" BEFORE_GAP(6) ")"
#define UUID(version, variant)                                                                     \
    HEX "{8}-" HEX "{4}-" version HEX "{3}-" variant HEX "{3}-" HEX "{12}"

#define URI_CHARACTER(more) "([\\w.~!$&'()*+,;=" more "-]|%" HEX HEX ")"
#define URI_SCHEME "[A-Za-z][A-Za-z0-9+.-]*:"
#define URI_AUTHORITY "//(" URI_CHARACTER(":") "*@)?(" URI_CHARACTER("") "*|\\[" IPV6 "\\])(:\\d*)?"
#define URI_PATH URI_CHARACTER(":@/") "*"
#define URI_BODY "(" URI_AUTHORITY "(/" URI_PATH ")?|(?!//)" URI_PATH ")"
#define URI_END "(\\?" URI_CHARACTER(":@/?") "*)?(#" URI_CHARACTER(":@/?") "*)?"

static const struct string_format formats[] = {
    {.name = "date", .pattern = DATE},
    {.name = "time", .pattern = TIME},
    {.name = "date-time", .pattern = DATE "T" TIME},
    {.name = "duration",
     .pattern = "P(" DURATION_DATE "(" DURATION_TIME ")?|" DURATION_TIME "|\\d+W)"},
    /* The lengths are the most that DNS and SMTP carry. */
    {.name = "hostname", .pattern = LABEL "(\\." LABEL ")*", .max_length = 253},
    {.name = "email",
     .pattern = MAIL_WORD "(\\." MAIL_WORD ")*@" LABEL "(\\." LABEL ")+",
     .max_length = 254},
    {.name = "ipv4", .pattern = IPV4},
    {.name = "ipv6", .pattern = IPV6},
    {.name = "ipvanyaddress", .pattern = IPV4 "|" IPV6},
    {.name = "base64", .pattern = "(" BASE64 "{4})*(" BASE64 "{2}==|" BASE64 "{3}=)?"},
    {.name = "uuid", .pattern = UUID(HEX, HEX)},
    {.name = "uuid4", .pattern = UUID("4", "[89ABab]")},
    {.name = "uri", .pattern = URI_SCHEME URI_BODY URI_END},
    {.name = "uri-reference", .pattern = "(" URI_SCHEME "|(?![^/?#]*:))" URI_BODY URI_END},
};

const struct string_format *string_format_find(const json_t *name)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (json_string_is(name, formats[i].name))
            return &formats[i];
    return NULL;
}
