#include "tests/engine/order.h"

#include <math.h>
#include <string.h>

#include "base/rng.h"
#include "runtime/engine/request/token_filter.h"

struct order *order_new(uint64_t theme, uint32_t prompt_count, uint32_t max_tokens)
{
    struct order *order = calloc(1, sizeof *order);
    REQUIRE(order && prompt_count <= ORDER_MAX_TOKENS);
    struct rng rng = {rng_mix(theme)};
    for (uint32_t i = 0; i < prompt_count; i++)
        order->prompt[i] = (int32_t)rng_below(&rng, TOY_LETTERS);
    order->spec = (struct request_spec){
        .owner = order,
        .prompt = order->prompt,
        .prompt_count = prompt_count,
        .sampling = {.top_p = 1, .repetition_penalty = 1},
        .logit_bias = order->bias,
        .choice_count = 1,
        .max_tokens = max_tokens,
        .ignore_eos = true,
        .stop_tokens = &order->stop_token,
        .stop_strings = order->stops,
        .skip_special_tokens = true,
    };
    return order;
}

void order_reason(struct order *order, enum reasoning_stage stage)
{
    static const struct reasoning_markers markers = {"a", "a", .close = "bc"};
    order->spec.reasoning =
        (struct reasoning_spec){.start = {&markers, .stage = stage}, .closing = {1, 2}};
}

void order_guess(struct order *order, uint32_t count, uint32_t right_percent)
{
    REQUIRE(order->spec.prompt_count + count <= ORDER_MAX_TOKENS);
    order->spec.expected_tokens = order->guesses;
    order->spec.expected_token_count = count;
    order->right_percent = right_percent;
}

struct solo_run {
    const struct order *order;
    const struct page_groups *groups;
    struct expected_choice *choice;
    uint64_t (*cells)[MAX_PAGE_GROUPS];
    uint64_t memories[TOY_MAX_STATE_PAGES];
    uint64_t counts;

    bool may_reason;
    bool is_reasoning;
    size_t part_start; /* Where in the text the reasoning or the answer began. */
    uint32_t reasoning_tokens;
    uint32_t forced_tokens; /* In a row. */
};

static uint64_t compute_position(struct solo_run *run, uint32_t position)
{
    uint64_t state = toy_embed(run->choice->tokens[position], position);
    state = toy_adapt(state, toy_adapter_values(run->order->spec.adapter));
    for (uint32_t layer = 0; layer < run->groups->state_pages; layer++)
        state = run->memories[layer] = toy_recur(run->memories[layer], state);
    for (uint32_t group = 0; group < run->groups->count; group++) {
        uint32_t window = run->groups->windows[group];
        run->cells[position][group] = toy_cell(state);
        for (uint32_t back = 0; back <= position && (window == 0 || back < window); back++)
            state = toy_attend(state, run->cells[position - back][group]);
    }
    return run->choice->states[position] = state;
}

static bool is_stop_token(const struct request_spec *spec, int32_t token)
{
    return (token == TOY_EOS && !spec->ignore_eos) ||
           (spec->stop_token_count > 0 && token == spec->stop_tokens[0]);
}

static int32_t due_token(const struct solo_run *run)
{
    const struct reasoning_spec *spec = &run->order->spec.reasoning;
    if (!run->is_reasoning || spec->closing_count == 0 || run->reasoning_tokens < spec->budget)
        return NO_TOKEN;
    return spec->closing[run->forced_tokens % spec->closing_count];
}

static uint32_t filter_mask(const struct solo_run *run, uint32_t generated)
{
    const struct order *order = run->order;
    uint32_t mask = order->allowed_tokens ? order->allowed_tokens : UINT32_MAX;
    bool completes = order->banned_length > 0 && generated + 1 >= order->banned_length;
    for (uint32_t back = 1; completes && back < order->banned_length; back++)
        completes = run->choice->tokens[run->choice->length - back] ==
                    order->banned_run[order->banned_length - 1 - back];
    return completes ? mask & ~(1U << order->banned_run[order->banned_length - 1]) : mask;
}

static struct output_result draw(const struct solo_run *run, uint64_t state, uint32_t index)
{
    const struct request_spec *spec = &run->order->spec;
    uint32_t generated = run->choice->length - (uint32_t)spec->prompt_count;
    struct logit_edit edits[TOY_VOCABULARY];
    for (int32_t token = 0; token < TOY_VOCABULARY; token++)
        edits[token] = (struct logit_edit){token, 0};
    for (size_t i = 0; i < spec->logit_bias_count; i++)
        edits[spec->logit_bias[i].token] = spec->logit_bias[i];
    uint32_t mask = UINT32_MAX;
    if (run->order->mask)
        mask = run->order->mask(&run->choice->tokens[spec->prompt_count], generated);
    for (int32_t token = 0; token < TOY_VOCABULARY; token++) {
        if (generated < spec->min_tokens && is_stop_token(spec, token) && mask != 1U << TOY_EOS)
            edits[token].bias = -INFINITY;
    }
    mask &= filter_mask(run, generated);
    if (due_token(run) != NO_TOKEN && mask & 1U << due_token(run)) {
        mask = 1U << due_token(run);
        for (int32_t token = 0; token < TOY_VOCABULARY; token++)
            edits[token].bias = 0;
    }
    struct output_request request = {
        .params = spec->sampling,
        .kind = OUTPUT_DRAW,
        .choice = index,
        .position = run->choice->length,
        .edit_count = TOY_VOCABULARY,
    };
    return toy_output(state, &request, run->counts, edits, mask);
}

/* The length of the longest stop string that the text from `start` on ends with. */
static size_t stop_at_end(const struct request_spec *spec, const struct expected_choice *choice,
                          size_t start)
{
    size_t longest = 0;
    for (size_t i = 0; i < spec->stop_string_count; i++) {
        size_t length = spec->stop_strings[i].length;
        if (length <= choice->text_length - start &&
            memcmp(&choice->text[choice->text_length - length], spec->stop_strings[i].text,
                   length) == 0)
            longest = MAX(longest, length);
    }
    return longest;
}

/* Takes the text's last byte, and returns whether it is the answer's. */
static bool follow_reasoning(struct solo_run *run)
{
    const struct expected_choice *choice = run->choice;
    const char *end = &choice->text[choice->text_length];
    bool opens = run->may_reason && end[-1] == 'a';
    bool closes = run->is_reasoning && choice->text_length >= run->part_start + 2 &&
                  memcmp(end - 2, "bc", 2) == 0;
    run->may_reason = false;
    if (opens || closes) {
        run->is_reasoning = opens;
        run->part_start = choice->text_length;
    }
    return !run->is_reasoning && !closes;
}

/* Returns whether the token is shown. */
static bool add_text(struct solo_run *run, int32_t token)
{
    const struct request_spec *spec = &run->order->spec;
    struct expected_choice *choice = run->choice;
    bool kept = spec->kept_token_count > 0 && token == spec->kept_tokens[0];
    bool skipped = token >= TOY_LETTERS && spec->skip_special_tokens && !kept;
    if (skipped || (choice->finish == FINISH_STOP && !spec->include_stop_text))
        return false;
    struct token_bytes bytes = tokenizer_token_bytes(toy_tokenizer(), token);
    for (size_t i = 0; i < bytes.length; i++) {
        choice->text[choice->text_length++] = bytes.data[i];
        size_t stop = follow_reasoning(run) ? stop_at_end(spec, choice, run->part_start) : 0;
        if (spec->reasoning.meets_stop_strings)
            stop = stop_at_end(spec, choice, 0);
        if (stop > 0 && choice->length - spec->prompt_count >= spec->min_tokens) {
            choice->finish = FINISH_STOP;
            choice->text_length -= spec->include_stop_text ? 0 : stop;
            break;
        }
    }
    return true;
}

static void add_token(struct solo_run *run, int32_t token)
{
    struct expected_choice *choice = run->choice;
    bool was_reasoning = run->is_reasoning;
    bool may_be_mere_end = choice->finish != FINISH_NONE;
    struct token_bytes bytes = tokenizer_token_bytes(toy_tokenizer(), token);
    run->forced_tokens = token == due_token(run) ? run->forced_tokens + 1 : 0;
    choice->forced += token == due_token(run);
    bool has_text = add_text(run, token) && bytes.length > 0;
    choice->is_reasoning[choice->length - 1] =
        was_reasoning && run->is_reasoning && (has_text || !may_be_mere_end);
    run->reasoning_tokens += choice->is_reasoning[choice->length - 1];
}

static bool ends_with_loop(const struct request_spec *spec, const struct expected_choice *choice)
{
    const struct repetition_spec *loop = &spec->repetition;
    const int32_t *end = &choice->tokens[choice->length];
    size_t generated = choice->length - spec->prompt_count;
    for (size_t size = MAX(loop->shortest, 1); size <= loop->longest; size++) {
        bool loops = size * loop->copies <= generated;
        for (size_t copy = 2; loops && copy <= loop->copies; copy++)
            loops = memcmp(end - size, end - copy * size, size * sizeof *end) == 0;
        if (loops)
            return generated >= spec->min_tokens;
    }
    return false;
}

static void run_solo(struct solo_run *run, uint32_t index, uint32_t max_length)
{
    const struct request_spec *spec = &run->order->spec;
    struct expected_choice *choice = run->choice;
    for (choice->length = 1; choice->length < spec->prompt_count; choice->length++) {
        struct output_request score = {.kind = OUTPUT_SCORE,
                                       .target = choice->tokens[choice->length]};
        uint64_t state = compute_position(run, choice->length - 1);
        choice->logprobs[choice->length] = toy_output(state, &score, 0, NULL, 0).logprob;
        if (spec->score_prompt && state == TOY_NAN)
            return;
    }
    if (run->order->pools) {
        bool is_finite = compute_position(run, choice->length - 1) != TOY_NAN;
        for (uint32_t at = spec->first_exported; at < choice->length; at++)
            is_finite &= choice->states[at] != TOY_NAN;
        choice->finish = is_finite ? FINISH_STOP : FINISH_NONE;
        return;
    }
    choice->finish = spec->max_tokens == 0 ? FINISH_LENGTH : FINISH_NONE;
    while (choice->finish == FINISH_NONE &&
           choice->tokens[choice->length - 1] != TOY_KILLER_TOKEN) {
        struct output_result result = draw(run, compute_position(run, choice->length - 1), index);
        if (result.status != OUTPUT_OK)
            return;
        if (choice->length - spec->prompt_count < choice->received)
            result.token = choice->tokens[choice->length];
        run->counts += toy_count(result.token, true);
        choice->logprobs[choice->length] = result.logprob;
        choice->tokens[choice->length++] = result.token;
        if (is_stop_token(spec, result.token))
            choice->finish = FINISH_STOP;
        else if (choice->length == max_length)
            choice->finish = FINISH_LENGTH;
        else if (ends_with_loop(spec, choice))
            choice->finish = FINISH_REPETITION;
        add_token(run, result.token);
    }
}

static void build_filter(struct order *order)
{
    if (order->allowed_tokens == 0 && order->banned_length == 0)
        return;
    int32_t ids[TOY_VOCABULARY];
    struct token_list allowed = {.ids = ids};
    for (int32_t token = 0; token < TOY_VOCABULARY; token++) {
        if (order->allowed_tokens >> token & 1)
            ids[allowed.count++] = token;
    }
    struct error err;
    struct token_list run = {.ids = order->banned_run, .count = order->banned_length};
    order->spec.filter = order->filter = token_filter_new(TOY_VOCABULARY, &allowed, &err);
    REQUIRE(order->filter && (run.count == 0 || token_filter_ban(order->filter, &run, &err)));
}

void order_expect_anew(struct order *order, const struct step_limits *limits)
{
    static uint64_t cells[ORDER_MAX_TOKENS][MAX_PAGE_GROUPS];
    const struct request_spec *spec = &order->spec;
    uint32_t max_length = MIN(spec->prompt_count + spec->max_tokens, limits->max_context);
    REQUIRE(max_length <= ORDER_MAX_TOKENS && spec->choice_count <= ORDER_MAX_CHOICES);
    order->must_fail = false;
    order->pools = exports_states(limits->export_kind);
    for (uint32_t index = 0; index < spec->choice_count; index++) {
        struct solo_run run = {order,
                               &limits->groups,
                               &order->choices[index],
                               cells,
                               .may_reason = spec->reasoning.start.stage == REASONING_MAY_OPEN,
                               .is_reasoning = spec->reasoning.start.stage == REASONING_OPEN};
        run.choice->text_length = 0;
        run.choice->finish = FINISH_NONE;
        for (size_t i = 0; i < spec->prompt_count; i++) {
            run.choice->tokens[i] = spec->prompt[i];
            run.counts += toy_count(spec->prompt[i], false);
            order->must_fail |= spec->prompt[i] == TOY_KILLER_TOKEN;
        }
        run_solo(&run, index, max_length);
        order->must_fail |= run.choice->finish == FINISH_NONE;
    }
}

void order_expect(struct order *order, const struct step_limits *limits)
{
    build_filter(order);
    order_expect_anew(order, limits);
    const int32_t *reply = &order->choices[0].tokens[order->spec.prompt_count];
    for (uint32_t i = 0; i < order->spec.expected_token_count; i++)
        order->guesses[i] =
            toy_guess(reply[i], order->right_percent, order->spec.sampling.seed + i);
}

static void receive_score(struct order *order, const struct event *event)
{
    REQUIRE(order->spec.score_prompt && event->position == ++order->scores_received);
    REQUIRE(event->token == order->prompt[event->position]);
    REQUIRE(event->logprobs->logprob == order->choices[0].logprobs[event->position]);
}

static void require_experts(const struct expected_choice *choice, uint32_t position, uint32_t count,
                            const struct event *event)
{
    REQUIRE(event->export_count == (size_t)count * TOY_EXPORT_WIDTH);
    for (uint32_t i = 0; i < event->export_count; i++) {
        float expected =
            toy_export(choice->states[position + i / TOY_EXPORT_WIDTH], i % TOY_EXPORT_WIDTH);
        REQUIRE(event->exports[i] == expected || (isnan(event->exports[i]) && isnan(expected)));
    }
}

static void receive_experts(struct order *order, const struct event *event)
{
    const struct request_spec *spec = &order->spec;
    uint32_t count = (uint32_t)event->export_count / TOY_EXPORT_WIDTH;
    REQUIRE(spec->wants_exports && !order->pools && count > 0);
    REQUIRE(event->position == spec->first_exported + order->experts_received);
    REQUIRE(event->position + count < spec->prompt_count);
    if (!order->must_fail) /* Its solo run has ended early. */
        require_experts(&order->choices[0], event->position, count, event);
    order->experts_received += count;
}

static void receive_token_experts(const struct order *order, const struct event *event)
{
    const struct request_spec *spec = &order->spec;
    REQUIRE(!spec->wants_exports ||
            spec->first_exported + order->experts_received + 1 >= spec->prompt_count);
    bool has_row = spec->wants_exports && event->position > spec->first_exported;
    require_experts(&order->choices[event->choice], event->position - 1, has_row, event);
}

static void receive_vector(struct order *order, const struct event *event)
{
    const struct request_spec *spec = &order->spec;
    struct expected_choice *choice = &order->choices[0];
    REQUIRE(order->pools && !choice->finished && event->export_count == TOY_EXPORT_WIDTH);
    choice->finished = true;
    for (uint32_t column = 0; column < TOY_EXPORT_WIDTH; column++) {
        double sum = 0;
        for (uint32_t at = spec->first_exported; at < spec->prompt_count; at++)
            sum += toy_export(choice->states[at], column);
        double mean = sum / (double)(spec->prompt_count - spec->first_exported);
        REQUIRE(event->exports[column] == (float)mean);
    }
}

static void receive_token(struct order *order, const struct event *event)
{
    const struct request_spec *spec = &order->spec;
    REQUIRE(event->choice < spec->choice_count && !order->pools);
    struct expected_choice *choice = &order->choices[event->choice];
    REQUIRE(!choice->finished);
    choice->finished = event->finish != FINISH_NONE;
    if (event->finish == FINISH_ABORT) {
        REQUIRE(order->may_abort && event->token == NO_TOKEN);
        return;
    }
    REQUIRE(!spec->score_prompt || order->scores_received == spec->prompt_count - 1);
    if (spec->max_tokens == 0) {
        REQUIRE(event->token == NO_TOKEN && event->finish == FINISH_LENGTH);
        return;
    }
    uint32_t position = (uint32_t)spec->prompt_count + choice->received++;
    REQUIRE(event->position == position && position < choice->length);
    REQUIRE(event->token == choice->tokens[position]);
    receive_token_experts(order, event);
    REQUIRE(event->is_reasoning == choice->is_reasoning[position]);
    REQUIRE(event->finish == (position + 1 == choice->length ? choice->finish : FINISH_NONE));
    REQUIRE((event->logprobs == NULL) == (spec->sampling.top_logprobs == NO_LOGPROBS));
    REQUIRE(!event->logprobs || event->logprobs->logprob == choice->logprobs[position]);
    REQUIRE(choice->text_received + event->text_length <= choice->text_length);
    REQUIRE(memcmp(event->text, &choice->text[choice->text_received], event->text_length) == 0);
    choice->text_received += event->text_length;
    REQUIRE(!choice->finished || choice->text_received == choice->text_length);
}

static void receive_done(struct order *order, const struct event *event)
{
    order->done = true;
    token_filter_free(MOVE(order->filter));
    order->outcome = *event->outcome;
    order->cached_tokens = event->cached_tokens;
    REQUIRE(order->cached_tokens < order->spec.prompt_count);
    REQUIRE(order->cached_tokens == 0 || order->spec.scope.enabled);
    uint32_t generated = 0;
    bool finished = true;
    for (uint32_t index = 0; index < order->spec.choice_count; index++) {
        generated += order->choices[index].received;
        finished &= order->choices[index].finished;
    }
    REQUIRE(order->outcome.generated_tokens == generated);
    REQUIRE(finished == (order->outcome.error.code == ERROR_NONE));
    bool escaped_failure = order->may_abort && (finished || order->pools);
    if (!order->may_fail && !escaped_failure && finished == order->must_fail)
        ck_abort_msg("seed %llu: the wrong end: \"%s\"", (unsigned long long)toy_seed,
                     order->outcome.error.message);
}

void order_receive(const struct event *event)
{
    struct order *order = event->owner;
    REQUIRE(!order->done);
    REQUIRE(event->kind == EVENT_DONE || event->weights == toy_weights);
    if (event->kind == EVENT_SCORE)
        receive_score(order, event);
    else if (event->kind == EVENT_TOKEN)
        receive_token(order, event);
    else if (event->kind == EVENT_EXPERTS)
        receive_experts(order, event);
    else if (event->kind == EVENT_VECTOR)
        receive_vector(order, event);
    else
        receive_done(order, event);
}
