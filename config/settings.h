/* A command's values while they are gathered from their sources, and the memory that they use. */
#pragma once

#include "base/scoped.h"
#include "config/option.h"
#include "config/setting_name.h"

/* Later ones win, in whatever order they are read. */
enum source {
    SOURCE_DEFAULT,
    SOURCE_FILE,
    SOURCE_VARIABLE,
    SOURCE_FLAG,
};

struct settings;

struct settings *settings_new(const struct command *command, struct error *err);
void settings_free(struct settings *settings); /* Accepts NULL. */
DEFINE_SCOPED(settings)

const struct command *settings_command(const struct settings *settings);
const void *settings_values(const struct settings *settings); /* The command's struct. */

/* Copies the text. A list grows with each value from the same source. A value that loses to a
 * stronger source is still checked. */
bool settings_assign(struct settings *settings, const struct setting *setting, const char *text,
                     enum source source, struct error *err);
/* Call these after the last source. */
void settings_require_operand(const struct settings *settings, struct problems *problems);
void settings_validate(const struct settings *settings, struct problems *problems);

/* Notices wait until the log has its level and format. */
void settings_add_notice(struct settings *settings, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void settings_log_notices(const struct settings *settings);

/* As a configuration file, with each value's source, and with secrets hidden. */
void settings_write(struct buffer *out, const struct settings *settings);
