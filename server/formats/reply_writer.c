#include "server/formats/reply_writer.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "server/formats/choice.h"

static const char stream_end[] = "data: [DONE]\n\n";

struct prompt_progress {
    struct choice scores; /* They come once, and open each of the prompt's choices. */
    bool reported;
};

struct reply_writer {
    const struct generation_request *request;
    struct buffer head; /* Of the reply or of each chunk, up to the first choice. */
    struct prompt_progress *prompts;
    struct choice *choices;
    size_t choice_count;
    size_t gathered_bytes;
    struct usage usage;
};

static void write_head(struct reply_writer *writer, const struct served_model *model,
                       const char *id)
{
    const struct generation_request *request = writer->request;
    const struct choice_shape *shape = request->shape;
    const char *name = served_name(model->config, 0);
    buffer_printf(&writer->head,
                  "%s{\"id\":\"%s%s\",\"object\":\"%s\",\"created\":%" PRId64 ",\"model\":",
                  request->stream ? "data: " : "", shape->id_prefix, id,
                  request->stream ? shape->chunk_object : shape->object, (int64_t)time(NULL));
    json_write_string(&writer->head, name, strlen(name));
    buffer_printf(&writer->head,
                  ",\"system_fingerprint\":\"%s\",\"seed\":%" PRId64 ",\"choices\":[",
                  model->fingerprint, (int64_t)request->spec.sampling.seed);
}

struct reply_writer *reply_writer_new(const struct served_model *model,
                                      const struct generation_request *request, const char *id,
                                      struct error *err)
{
    size_t samples = request->spec.choice_count;
    struct reply_writer *writer = calloc(1, sizeof *writer);
    if (writer) {
        writer->request = request;
        writer->prompts = calloc(request->prompt_count, sizeof *writer->prompts);
        writer->choices = calloc(request->prompt_count * samples, sizeof *writer->choices);
        write_head(writer, model, id);
    }
    if (!writer || !writer->prompts || !writer->choices || writer->head.failed) {
        reply_writer_free(writer);
        error_out_of_memory(err);
        return NULL;
    }

    for (size_t i = 0; i < request->prompt_count; i++) {
        struct choice blank = {.model = model, .request = request, .prompt = &request->prompts[i]};
        writer->prompts[i].scores = blank;
        writer->usage.prompt_tokens += blank.prompt->tokens.count;
        for (size_t sample = 0; sample < samples; sample++) {
            blank.index = (uint32_t)writer->choice_count;
            writer->choices[writer->choice_count++] = blank;
        }
    }
    return writer;
}

void reply_writer_free(struct reply_writer *writer)
{
    if (!writer)
        return;
    for (size_t i = 0; writer->prompts && i < writer->request->prompt_count; i++)
        choice_release(&writer->prompts[i].scores);
    for (size_t i = 0; i < writer->choice_count; i++)
        choice_release(&writer->choices[i]);
    free(writer->prompts);
    free(writer->choices);
    buffer_release(&writer->head);
    free(writer);
}

static void open_object(const struct reply_writer *writer, struct buffer *out)
{
    buffer_append(out, writer->head.data, writer->head.length);
}

static void close_object(const struct reply_writer *writer, bool with_usage, struct buffer *out)
{
    const struct usage *usage = &writer->usage;
    buffer_append_byte(out, ']');
    if (with_usage)
        buffer_printf(out,
                      ",\"usage\":{\"prompt_tokens\":%" PRIu64 ",\"completion_tokens\":%" PRIu64
                      ",\"total_tokens\":%" PRIu64
                      ",\"prompt_tokens_details\":{\"cached_tokens\":%" PRIu64 "}}",
                      usage->prompt_tokens, usage->completion_tokens,
                      usage->prompt_tokens + usage->completion_tokens, usage->cached_tokens);
    else if (writer->request->include_usage)
        buffer_append_string(out, ",\"usage\":null");
    buffer_append_string(out, writer->request->stream ? "}\n\n" : "}");
}

/* Every token gets a chunk, even one without text yet: clients time tokens by them. */
static void write_chunk(const struct reply_writer *writer, struct choice *choice,
                        struct buffer *out)
{
    const struct generation_request *request = writer->request;
    if (!choice->written && request->shape->opening) {
        open_object(writer, out);
        buffer_printf(out, "{\"index\":%u,%s}", choice->index, request->shape->opening);
        close_object(writer, request->continuous_usage, out);
    }
    open_object(writer, out);
    choice_write(choice, out);
    close_object(writer, request->continuous_usage, out);
}

bool reply_writer_add(struct reply_writer *writer, size_t prompt, const struct event *event,
                      struct buffer *out, struct error *err)
{
    const struct generation_request *request = writer->request;
    struct prompt_progress *progress = &writer->prompts[prompt];
    if (!progress->reported)
        writer->usage.cached_tokens += event->cached_tokens;
    progress->reported = true;

    bool is_token = event->kind == EVENT_TOKEN;
    struct choice *choice =
        is_token ? &writer->choices[prompt * request->spec.choice_count + event->choice]
                 : &progress->scores;
    writer->gathered_bytes -= choice_gathered_bytes(choice);
    if (is_token && !choice->started && progress->scores.started)
        choice_inherit(choice, &progress->scores);
    if (!choice_add(choice, event, err))
        return false;
    if (is_token && event->token != NO_TOKEN)
        writer->usage.completion_tokens++;
    if (is_token && request->stream)
        write_chunk(writer, choice, out);
    writer->gathered_bytes += choice_gathered_bytes(choice);
    return true;
}

void reply_writer_finish(struct reply_writer *writer, struct buffer *out)
{
    if (writer->request->stream) {
        if (writer->request->include_usage) {
            open_object(writer, out);
            close_object(writer, true, out);
        }
        buffer_append_string(out, stream_end);
        return;
    }
    open_object(writer, out);
    for (size_t i = 0; i < writer->choice_count; i++) {
        if (i > 0)
            buffer_append_byte(out, ',');
        choice_write(&writer->choices[i], out);
    }
    close_object(writer, true, out);
}

size_t reply_writer_gathered_bytes(const struct reply_writer *writer)
{
    return writer->gathered_bytes;
}

const struct usage *reply_writer_usage(const struct reply_writer *writer)
{
    return &writer->usage;
}

void reply_write_stream_error(const struct api_error *failure, struct buffer *out)
{
    buffer_append_string(out, "data: ");
    api_error_append_json(failure, out);
    buffer_append_string(out, "\n\n");
    buffer_append_string(out, stream_end);
}
