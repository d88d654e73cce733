#include "runtime/text/template/effort.h"

#include "base/json.h"
#include "runtime/text/template/history/messages.h"

const char *effort_name(enum effort effort)
{
    static const char *const names[EFFORT_COUNT] = {"none", "minimal", "low", "medium",
                                                    "high", "xhigh",   "max"};
    return names[effort];
}

/* More effort goes before less, so that asking for a little never turns reasoning off. */
static enum effort nearest_known(const struct effort_style *style, enum effort wanted)
{
    for (enum effort effort = wanted; effort < EFFORT_COUNT; effort++) {
        if (!style->lacks[effort])
            return effort;
    }
    for (enum effort effort = wanted; effort > EFFORT_NONE; effort--) {
        if (!style->lacks[effort])
            return effort;
    }
    return wanted;
}

void effort_set_variables(struct workspace *space, const struct effort_style *style,
                          const json_t *effort, struct dict *variables)
{
    if (!effort)
        return;
    struct value name = value_from_json(space, effort, true);
    for (enum effort wanted = EFFORT_NONE; wanted < EFFORT_COUNT; wanted++) {
        if (json_string_is(effort, effort_name(wanted)))
            name = value_string(text_of_string(effort_name(nearest_known(style, wanted))));
    }
    members_set(space, variables, "reasoning_effort", name);
    if (style->thinking_switch)
        members_set(space, variables, style->thinking_switch,
                    value_boolean(!json_string_is(effort, effort_name(EFFORT_NONE))));
}
