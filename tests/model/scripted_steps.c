#include "tests/model/scripted_steps.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "kernels/cpu/cpu_backend.h"
#include "kernels/cuda/module.h"
#include "parallel/shared_collective.h"
#include "runtime/model/describe/architecture.h"
#include "runtime/model/model.h"
#include "runtime/ranks/wire/step_check.h"

enum {
    SLOTS = 4,
    ROWS = 256,
    OUTPUTS = SLOTS * (1 + MAX_DRAFTS),
    TABLE_LENGTH = SCRIPT_CONTEXT / PAGE_TOKENS,
    MOST_RANKS = 4,
    FORCING_BIAS = 1000,
};

struct step {
    struct batch batch;
    struct sampling sampling;
    struct batch_sequence sequences[SLOTS];
    int32_t tokens[ROWS];
    int32_t pages[SLOTS * (MAX_PAGE_GROUPS * TABLE_LENGTH + MAX_STATE_PAGES)];
    uint32_t output_rows[OUTPUTS];
    int32_t guesses[OUTPUTS];
    struct output_request outputs[OUTPUTS];
    struct logit_edit edits[OUTPUTS];
    struct output_result results[OUTPUTS];
};

struct rank {
    const struct model_description *description;
    const json_t *steps;
    struct backend *backend;
    struct model *model;
    struct collective *collective;
    pthread_t thread;
    struct content_hash loaded;
    json_t *answers;
};

static uint32_t number_of(const json_t *object, const char *key)
{
    return (uint32_t)json_integer_value(json_object_get(object, key));
}

static int32_t token_at(const json_t *list, size_t index)
{
    return (int32_t)json_integer_value(json_array_get(list, index));
}

static uint32_t pages_of_slot(const struct page_groups *groups)
{
    return groups->count * TABLE_LENGTH + groups->state_pages;
}

/* Each slot has pages of its own for the whole context. */
static void add_pages(struct step *step, const struct batch_sequence *sequence,
                      const struct page_groups *groups)
{
    uint32_t first = sequence->slot * pages_of_slot(groups);
    for (uint32_t group = 0; group < groups->count; group++, first += TABLE_LENGTH) {
        for (uint32_t i = 0; i < sequence_table_length(sequence); i++)
            step->pages[step->batch.page_count++] = (int32_t)(first + i);
    }
    for (uint32_t i = 0; i < groups->state_pages; i++)
        step->pages[step->batch.page_count++] = (int32_t)(first + i);
}

static void add_draws(struct step *step, const struct batch_sequence *sequence, const json_t *part)
{
    const json_t *draws = json_object_get(part, "draws");
    float temperature = (float)json_number_value(json_object_get(part, "temperature"));
    for (uint32_t i = 0; i < json_array_size(draws); i++) {
        uint32_t row = sequence->row_count - (uint32_t)json_array_size(draws) + i;
        uint32_t output = step->batch.output_count++;
        step->output_rows[output] = sequence->first_row + row;
        step->edits[output] = (struct logit_edit){token_at(draws, i), FORCING_BIAS};
        step->outputs[output] = (struct output_request){
            .params = {.temperature = temperature, .top_p = 1, .repetition_penalty = 1},
            .kind = OUTPUT_DRAW,
            .slot = sequence->slot,
            .position = sequence->first_position + row + 1,
            .mask = NO_MASK,
            .first_edit = output,
            .edit_count = 1,
            .draft_index = i,
            .draft_count = sequence->draft_count,
        };
    }
}

static void add_part(struct step *step, const json_t *part, const struct page_groups *groups)
{
    struct batch *batch = &step->batch;
    const json_t *tokens = json_object_get(part, "tokens");
    const json_t *guesses = json_object_get(part, "guesses");
    const json_t *draws = json_object_get(part, "draws");
    bool has_draws = json_array_size(draws) > 0;
    struct batch_sequence *sequence = &step->sequences[batch->sequence_count++];
    *sequence = (struct batch_sequence){
        .slot = number_of(part, "slot"),
        .first_row = batch->row_count,
        .row_count = (uint32_t)(json_array_size(tokens) + json_array_size(guesses)),
        .first_position = number_of(part, "position"),
        .first_page = batch->page_count,
        .settled = number_of(part, "settled"),
        .draft_count = (uint32_t)json_array_size(guesses),
        .guess_count = (uint32_t)json_array_size(guesses),
        .first_guess = batch->guess_count,
        .reach = has_draws && batch->draft_depth > 0 ? batch->draft_depth + 1 : 0,
        .next_token = has_draws ? TOKEN_FROM_SLOT : (int32_t)number_of(part, "next"),
    };
    for (size_t i = 0; i < json_array_size(tokens); i++)
        step->tokens[batch->row_count++] = token_at(tokens, i);
    for (size_t i = 0; i < json_array_size(guesses); i++) {
        step->tokens[batch->row_count++] = TOKEN_FROM_SLOT;
        step->guesses[batch->guess_count++] = token_at(guesses, i);
    }
    add_pages(step, sequence, groups);
    add_draws(step, sequence, part);
}

static void read_step(struct step *step, const json_t *script, const struct page_groups *groups)
{
    step->batch = (struct batch){
        .draft_depth = number_of(script, "depth"),
        .sequences = step->sequences,
        .tokens = step->tokens,
        .pages = step->pages,
        .output_rows = step->output_rows,
        .guesses = step->guesses,
    };
    const json_t *parts = json_object_get(script, "parts");
    for (size_t i = 0; i < json_array_size(parts); i++)
        add_part(step, json_array_get(parts, i), groups);
    step->sampling = (struct sampling){
        .output_count = step->batch.output_count,
        .edit_count = step->batch.output_count,
        .outputs = step->outputs,
        .edits = step->edits,
    };
}

static json_t *describe_chain(const struct output_result *results, uint32_t depth)
{
    json_t *logprobs = json_array();
    for (uint32_t i = 0; i <= results->accepted; i++)
        json_array_append_new(logprobs, json_real(results[i].logprob));
    json_t *drafts = json_array();
    for (uint32_t i = 0; i < depth; i++)
        json_array_append_new(drafts, json_integer(results->drafts[i]));
    return json_pack("{so,so}", "logprobs", logprobs, "drafts", drafts);
}

static json_t *describe_results(const struct step *step)
{
    json_t *parts = json_array();
    const struct output_result *results = step->results;
    for (uint32_t i = 0; i < step->batch.sequence_count; i++) {
        const struct batch_sequence *sequence = &step->sequences[i];
        bool draws = sequence->next_token == TOKEN_FROM_SLOT;
        json_array_append_new(parts, draws ? describe_chain(results, step->batch.draft_depth)
                                           : json_null());
        results += draws ? 1 + sequence->draft_count : 0;
    }
    return parts;
}

static bool run_steps(struct rank *rank, struct error *err)
{
    struct backend *backend = rank->backend;
    const struct step_limits *limits = &backend->config.limits;
    const struct forward_pass *pass = model_forward_pass(rank->model);
    SCOPED_MEMORY struct step *step = malloc(sizeof *step);
    if (!step)
        return error_out_of_memory(err);
    if (!backend->calls->warm_up(backend, pass, err))
        return false;
    for (size_t i = 0; i < json_array_size(rank->steps); i++) {
        read_step(step, json_array_get(rank->steps, i), &limits->groups);
        if (!batch_check(&step->batch, limits, err) ||
            !sampling_check(&step->sampling, limits, err) ||
            !backend->calls->forward(backend, &step->batch, pass, err) ||
            !backend->calls->sample(backend, &step->sampling, err) ||
            !backend->calls->wait(backend, step->results, err))
            return false;
        json_array_append_new(rank->answers, describe_results(step));
    }
    return true;
}

/* The other ranks would wait for ever, so a failure ends the program. */
static void *run_rank(void *rank)
{
    struct error err;
    if (!run_steps(rank, &err)) {
        (void)fprintf(stderr, "%s\n", err.message);
        abort();
    }
    return NULL;
}

static struct backend *open_backend(const struct backend_config *config, const char *cuda_module,
                                    struct error *err)
{
    if (!cuda_module)
        return cpu_backend_open(config, err);
    void *library = dlopen(cuda_module, RTLD_NOW);
    const struct cuda_module *module = library ? dlsym(library, CUDA_MODULE_SYMBOL) : NULL;
    if (!module)
        error_write(err, ERROR_SYSTEM, "%s", dlerror());
    return module ? module->open(config, err) : NULL;
}

static bool start_rank(struct rank *rank, struct backend_config config, const char *cuda_module,
                       int shared_memory, struct error *err)
{
    if (!model_shape(rank->description, &config, err))
        return false;
    struct backend *backend = rank->backend = open_backend(&config, cuda_module, err);
    rank->model = backend ? model_declare(rank->description, 0, backend, err) : NULL;
    struct memory_plan plan;
    if (!rank->model || !backend->calls->plan(backend, &plan, err))
        return false;
    if (config.arithmetic.rank_count > 1) {
        struct shared_member member = {config.rank, .rank_count = config.arithmetic.rank_count};
        rank->collective = shared_collective_join(shared_memory, &member, err);
        if (!rank->collective)
            return false;
    }
    config.limits.groups.state_pages = plan.state_pages;
    struct pool_size pool = {SLOTS * pages_of_slot(&config.limits.groups), plan.state_pages};
    return backend->calls->allocate(backend, pool, rank->collective, err) &&
           model_load(rank->model, NULL, &rank->loaded, err);
}

static void end_rank(struct rank *rank)
{
    model_free(rank->model);
    if (rank->backend)
        rank->backend->calls->free(rank->backend);
    if (rank->collective)
        rank->collective->free(rank->collective);
    json_decref(rank->answers);
}

static json_t *run_ranks(struct rank *ranks, uint32_t count)
{
    for (uint32_t i = 1; i < count; i++) {
        if (pthread_create(&ranks[i].thread, NULL, run_rank, &ranks[i]) != 0)
            abort();
    }
    run_rank(&ranks[0]);
    for (uint32_t i = 1; i < count; i++) {
        pthread_join(ranks[i].thread, NULL);
        assert(json_equal(ranks[i].answers, ranks[0].answers));
    }
    json_int_t hash = (json_int_t)(ranks[0].loaded.halves[0] >> 1);
    return json_pack("{sI,sO}", "weights", hash, "steps", ranks[0].answers);
}

json_t *run_scripted_steps(const struct model_description *description,
                           struct arithmetic_settings arithmetic, const char *cuda_module,
                           const json_t *steps, struct error *err)
{
    assert(arithmetic.rank_count >= 1 && arithmetic.rank_count <= MOST_RANKS);
    struct backend_config config = {
        .arithmetic = arithmetic,
        .limits = {.vocabulary = description->vocabulary,
                   .max_context = SCRIPT_CONTEXT,
                   .max_rows = ROWS,
                   .max_sequences = SLOTS,
                   .max_outputs = OUTPUTS,
                   .max_history = SCRIPT_CONTEXT,
                   .max_drafts = description->architecture->pages.max_drafts,
                   .groups = description->page_groups},
        .threads = 1,
        .poison = true,
    };
    int shared_memory = shared_collective_create(arithmetic.rank_count, err);
    if (shared_memory < 0)
        return NULL;
    struct rank ranks[MOST_RANKS] = {0};
    bool started = true;
    for (; started && config.rank < arithmetic.rank_count; config.rank++) {
        ranks[config.rank] = (struct rank){description, steps, .answers = json_array()};
        started = start_rank(&ranks[config.rank], config, cuda_module, shared_memory, err);
    }
    json_t *answer = started ? run_ranks(ranks, arithmetic.rank_count) : NULL;
    for (uint32_t i = 0; i < arithmetic.rank_count; i++)
        end_rank(&ranks[i]);
    close(shared_memory);
    return answer;
}
