#include "clients/bench/table/table.h"

#include <string.h>

#include "clients/bench/output.h"
#include "clients/bench/table/column.h"
#include "clients/terminal.h"

struct table {
    const struct target *target;
    uint32_t context; /* 0 unless the server states it. */
    json_t *own;
    json_t *columns; /* Those of --beside, and then our own. */
    uint32_t failed_rows;
};

static void table_release(struct table *table)
{
    json_decref(table->columns);
}

static bool check_row_names(const struct text_list *names, struct error *err)
{
    for (size_t i = 0; i < names->count; i++) {
        SCOPED_BUFFER others = {0};
        const struct row *row = table_rows;
        for (; row->name && strcmp(row->name, names->items[i]) != 0; row++)
            buffer_printf(&others, " %s", row->name);
        if (!row->name)
            return error_set(err, ERROR_INVALID, "--rows: there is no row \"%s\"; choose among%s",
                             names->items[i], buffer_string(&others));
    }
    return true;
}

static bool is_chosen(const struct row *row, const struct text_list *names)
{
    for (size_t i = 0; i < names->count; i++) {
        if (strcmp(row->name, names->items[i]) == 0)
            return true;
    }
    return names->count == 0;
}

/* Else someone who took --save for --json would be left with nothing. */
static bool check_save_has_its_row(const struct bench_config *config, struct error *err)
{
    if (!config->save_file)
        return true;
    for (const struct row *row = table_rows; row->name; row++) {
        if (row->figures[0].kind == FIGURE_DIFFERING && is_chosen(row, &config->rows))
            return true;
    }
    return error_set(err, ERROR_INVALID,
                     "--save keeps the replies of the row exact, which --rows leaves out; "
                     "--json keeps the table");
}

/* The model's entry in /v1/models, which a server may lack if --model names it. */
static json_t *find_listing(struct client *client)
{
    struct error ignored;
    SCOPED_JSON *models = client_call(client, "/models", NULL, &ignored);
    size_t index;
    json_t *listing;
    json_array_foreach (json_member(models, "data"), index, listing) {
        if (json_string_is(json_member(listing, "id"), client_model(client)))
            return json_incref(listing);
    }
    return NULL;
}

static uint32_t stated_context(const json_t *listing)
{
    const json_t *stated = json_member(listing, "max_model_len");
    if (!stated) /* llama.cpp's, of one slot. */
        stated = json_member(json_member(listing, "meta"), "n_ctx");
    json_int_t context = json_integer_value(stated);
    return context > 0 && context <= UINT32_MAX ? (uint32_t)context : 0;
}

static bool add_column(struct table *table, json_t *column, struct error *err)
{
    return column &&
           (json_array_append_new(table->columns, column) == 0 || error_out_of_memory(err));
}

static bool open_columns(struct table *table, struct error *err)
{
    const struct text_list *paths = &table->target->config->beside_files;
    table->columns = json_array();
    for (size_t i = 0; i < paths->count; i++) {
        if (!add_column(table, column_load(paths->items[i], err), err))
            return false;
    }
    SCOPED_JSON *listing = find_listing(table->target->client);
    const char *owner = json_string_value(json_member(listing, "owned_by"));
    table->context = stated_context(listing);
    table->own = column_new(table->target, owner && *owner ? owner : "This server", err);
    return add_column(table, table->own, err);
}

/* Keeps another's text on its line and in its cell. */
static void write_text(struct buffer *out, const char *text, size_t length)
{
    SCOPED_BUFFER safe = {0};
    terminal_append_text(&safe, text, length);
    for (const char *letter = buffer_string(&safe); *letter; letter++) {
        if (*letter == '|')
            buffer_append_string(out, "\\|");
        else if (*letter == '\n')
            buffer_append_byte(out, ' ');
        else
            buffer_append_byte(out, *letter);
    }
}

/* A saved column goes by its file's name, since one server may have run in several ways. */
static void write_heading(struct buffer *out, const struct table *table, size_t index)
{
    static const char ending[] = ".json";
    const struct text_list *paths = &table->target->config->beside_files;
    if (index == paths->count) {
        const json_t *server = json_member(table->own, "server");
        write_text(out, json_string_value(server), json_string_length(server));
        return;
    }
    const char *slash = strrchr(paths->items[index], '/');
    const char *name = slash ? slash + 1 : paths->items[index];
    const char *dot = strrchr(name, '.');
    write_text(out, name, dot && strcmp(dot, ending) == 0 ? (size_t)(dot - name) : strlen(name));
}

static void warn_of_other_requests(const struct table *table)
{
    static const char *const settings[] = {"route", "prompt_format", "temperature", "top_p",
                                           "seed",  "extra_body",    NULL};
    const struct text_list *paths = &table->target->config->beside_files;
    for (size_t i = 0; i < paths->count; i++) {
        const json_t *saved = json_array_get(table->columns, i);
        for (const char *const *name = settings; *name; name++) {
            if (!json_equal(json_member(saved, *name), json_member(table->own, *name)))
                log_warning("%s was measured with another %s", paths->items[i], *name);
        }
    }
}

static void print_head(const struct table *table)
{
    SCOPED_BUFFER text = {0};
    size_t count = json_array_size(table->columns);
    buffer_append_string(&text, "| Case |");
    for (size_t i = 0; i < count; i++) {
        buffer_append_byte(&text, ' ');
        write_heading(&text, table, i);
        buffer_append_string(&text, " |");
    }
    buffer_append_string(&text, "\n|---|");
    for (size_t i = 0; i < count; i++)
        buffer_append_string(&text, "---|");
    buffer_append_byte(&text, '\n');
    bench_print(table->target->config, &text);
}

static void print_row(const struct table *table, const struct row *row)
{
    SCOPED_BUFFER text = {0};
    for (size_t figure = 0; figure < row_figure_count(row); figure++) {
        buffer_printf(&text, "| %s |", row->figures[figure].title);
        for (size_t i = 0; i < json_array_size(table->columns); i++) {
            buffer_append_byte(&text, ' ');
            column_write_cell(&text, json_array_get(table->columns, i), row, figure);
            buffer_append_string(&text, " |");
        }
        buffer_append_byte(&text, '\n');
    }
    bench_print(table->target->config, &text);
}

static void print_reasons(const struct table *table)
{
    const struct bench_config *config = table->target->config;
    SCOPED_BUFFER text = {0};
    for (size_t i = 0; i < json_array_size(table->columns); i++) {
        for (const struct row *row = table_rows; row->name; row++) {
            const char *reason = column_reason(json_array_get(table->columns, i), row);
            if (!reason || !is_chosen(row, &config->rows))
                continue;
            buffer_append_string(&text, text.length == 0 ? "\n- " : "- ");
            write_heading(&text, table, i);
            buffer_printf(&text, ", `%s`: ", row->name);
            write_text(&text, reason, strlen(reason));
            buffer_append_byte(&text, '\n');
        }
    }
    bench_print(config, &text);
}

static bool add_row(struct table *table, const struct row *row, struct error *err)
{
    struct error failure = {0};
    json_t *result = row_measure(row, table->target, table->context, &failure);
    table->failed_rows += !result && failure.code != ERROR_UNSUPPORTED;
    if (!column_add(table->own, row, result, &failure, err))
        return false;
    print_row(table, row);
    return true;
}

bool table_run(const struct target *target, struct error *err)
{
    const struct bench_config *config = target->config;
    __attribute__((cleanup(table_release))) struct table table = {.target = target};
    if (!check_row_names(&config->rows, err) || !check_save_has_its_row(config, err) ||
        !open_columns(&table, err))
        return false;
    warn_of_other_requests(&table);
    print_head(&table);
    for (const struct row *row = table_rows; row->name; row++) {
        if (is_chosen(row, &config->rows) && !add_row(&table, row, err))
            return false;
    }
    print_reasons(&table);
    if (config->json_file && !bench_write_figures(config->json_file, table.own, err))
        return false;
    return table.failed_rows == 0 ||
           error_set(err, ERROR_UNAVAILABLE, "%u of the rows failed", table.failed_rows);
}
