#include "clients/bench/verify.h"

#include <stdio.h>

#include "base/arithmetic.h"
#include "base/rng.h"
#include "clients/api/reply.h"
#include "clients/bench/mix.h"
#include "clients/bench/output.h"
#include "clients/bench/record.h"
#include "clients/bench/traffic.h"
#include "clients/bench/transcript.h"

enum {
    SUMMARY_VERSION = 1,
    USUAL_REQUESTS = 32,
    USUAL_REPEATS_EACH = 4,
};

struct tally {
    uint32_t differing;
    uint32_t failed;
    uint32_t warm; /* Replies that report cached tokens. */
};

struct verification {
    const struct target *target;
    bool is_quiet;
    json_t *record;
    json_t *cases;
    json_t *fingerprint; /* The latest that the server sent. */
    uint32_t repeats;    /* Started so far. */
    struct tally tally;
    struct buffer first_difference;
    struct error first_failure;

    struct attempt *attempts; /* Of the running round. */
};

struct attempt {
    struct verification *verification;
    uint32_t case_index;
    bool streamed;
    bool warm;
    json_t *transcript;
};

static void verification_release(struct verification *verification)
{
    json_decref(verification->record);
    json_decref(verification->fingerprint);
    buffer_release(&verification->first_difference);
}

#define SCOPED_VERIFICATION __attribute__((cleanup(verification_release))) struct verification

static bool read_event(void *context, const char *data, size_t length, struct error *err)
{
    struct attempt *attempt = context;
    struct verification *verification = attempt->verification;
    SCOPED_JSON *reply = reply_parse(data, length, err);
    if (!reply)
        return false;
    json_t *fingerprint = json_member(reply, "system_fingerprint");
    if (fingerprint) {
        json_decref(verification->fingerprint);
        verification->fingerprint = json_incref(fingerprint);
    }
    const json_t *details = json_member(json_member(reply, "usage"), "prompt_tokens_details");
    attempt->warm |= json_integer_value(json_member(details, "cached_tokens")) > 0;
    return transcript_add(attempt->transcript, reply, err);
}

static void judge(struct verification *verification, const struct attempt *attempt,
                  const json_t *expected)
{
    verification->tally.warm += attempt->warm;
    if (json_equal(expected, attempt->transcript))
        return;
    verification->tally.differing++;
    if (verification->tally.differing > 1)
        return;
    buffer_printf(&verification->first_difference, "request %u, %s and %s: ", attempt->case_index,
                  attempt->streamed ? "streamed" : "plain", attempt->warm ? "warm" : "cold");
    transcript_write_difference(&verification->first_difference, expected, attempt->transcript);
}

/* A case's first reply becomes its reference. */
static void end_attempt(void *context, const struct error *failure)
{
    static const struct error unfinished = {ERROR_INVALID, "a reply has no finish_reason"};
    static const struct error no_memory = {ERROR_MEMORY, "out of memory"};
    struct attempt *attempt = context;
    struct verification *verification = attempt->verification;
    json_t *test_case = json_array_get(verification->cases, attempt->case_index);
    const json_t *expected = json_member(test_case, "reply");

    if (!failure && !json_member(attempt->transcript, "finish_reason"))
        failure = &unfinished;
    if (!failure && !expected && json_object_set(test_case, "reply", attempt->transcript) != 0)
        failure = &no_memory;
    if (failure && verification->tally.failed++ == 0)
        verification->first_failure = *failure;
    if (!failure && expected)
        judge(verification, attempt, expected);
    json_decref(MOVE(attempt->transcript));
}

static bool start_attempt(struct attempt *attempt, const char *salt, struct error *err)
{
    static const struct call_handlers handlers = {read_event, end_attempt};
    const struct target *target = attempt->verification->target;
    const json_t *test_case = json_array_get(attempt->verification->cases, attempt->case_index);
    SCOPED_JSON *body =
        target_request_body(target, json_member(test_case, "request"), attempt->streamed, salt);
    attempt->transcript = transcript_new();
    if (!body || !attempt->transcript)
        return error_out_of_memory(err);
    return client_start(target->client, target->route, body, &handlers, attempt, err);
}

static bool check_none_failed(const struct verification *verification, struct error *err)
{
    if (verification->tally.failed == 0)
        return true;
    *err = verification->first_failure;
    return false;
}

static bool start_solo(void *context, uint32_t index, double arrival, struct error *err)
{
    (void)arrival;
    struct verification *verification = context;
    if (!check_none_failed(verification, err))
        return false;
    struct attempt *attempt = &verification->attempts[index];
    *attempt = (struct attempt){.verification = verification, .case_index = index};
    return start_attempt(attempt, NULL, err);
}

/* Neither streaming nor a salt may change a reply, so each repeat draws its own. */
static bool start_repeat(void *context, uint32_t index, double arrival, struct error *err)
{
    static const char *const salts[] = {NULL, NULL, "verify-a", "verify-b"};
    (void)arrival;
    struct verification *verification = context;
    const struct target *target = verification->target;
    uint32_t case_count = (uint32_t)json_array_size(verification->cases);
    uint32_t repeat = verification->repeats++;
    struct rng rng = {target_seed(target, REPEAT_PURPOSE, repeat)};

    struct attempt *attempt = &verification->attempts[index];
    *attempt = (struct attempt){.verification = verification, .streamed = rng_below(&rng, 2)};
    attempt->case_index = repeat < case_count ? repeat : rng_below(&rng, case_count);
    const char *salt = target->config->cache_salt;
    return start_attempt(attempt, salt ? salt : salts[rng_below(&rng, COUNT_OF(salts))], err);
}

static bool run_round(struct verification *verification, struct traffic traffic, struct error *err)
{
    SCOPED_MEMORY struct attempt *attempts = calloc(traffic.count + 1, sizeof *attempts);
    if (!attempts)
        return error_out_of_memory(err);
    verification->attempts = attempts;
    traffic.context = verification;
    bool finished = traffic_run(verification->target->client, &traffic, err);
    for (uint32_t i = 0; i < traffic.count; i++)
        json_decref(attempts[i].transcript);
    return finished;
}

static bool open_record(struct verification *verification, struct error *err)
{
    const struct target *target = verification->target;
    const struct bench_config *config = target->config;
    uint32_t count = config->requests == CONFIG_AUTO ? USUAL_REQUESTS : config->requests;
    verification->record = config->compare_file
                               ? record_load(config->compare_file, target->route, err)
                               : record_new(target, count, err);
    verification->cases = json_member(verification->record, "cases");
    return verification->record != NULL;
}

static bool record_solo_replies(struct verification *verification, struct error *err)
{
    uint32_t count = (uint32_t)json_array_size(verification->cases);
    struct traffic solo = {.label = "Alone", .count = count, .concurrency = 1, .start = start_solo};
    if (!run_round(verification, solo, err) || !check_none_failed(verification, err))
        return false;
    return !verification->fingerprint ||
           json_object_set(verification->record, "fingerprint", verification->fingerprint) == 0 ||
           error_out_of_memory(err);
}

static bool repeat_under_load(struct verification *verification, struct error *err)
{
    const struct bench_config *config = verification->target->config;
    struct count_list concurrencies = bench_concurrencies(config);
    size_t total = config->repeats;
    if (total == CONFIG_AUTO)
        total = json_array_size(verification->cases) * USUAL_REPEATS_EACH;

    for (size_t i = 0; i < concurrencies.count; i++) {
        char label[32];
        (void)snprintf(label, sizeof label, "%u at once", concurrencies.items[i]);
        struct traffic load = {
            .label = label,
            .count = (uint32_t)(total * (i + 1) / concurrencies.count) - verification->repeats,
            .concurrency = concurrencies.items[i],
            .start = start_repeat,
        };
        struct tally before = verification->tally;
        if (!run_round(verification, load, err))
            return false;
        if (verification->is_quiet)
            continue;

        SCOPED_BUFFER line = {0};
        const struct tally *after = &verification->tally;
        buffer_printf(&line, "%s: %u repeats, %u from a warm cache, %u differ, %u failed\n", label,
                      load.count, after->warm - before.warm, after->differing - before.differing,
                      after->failed - before.failed);
        bench_print(config, &line);
    }
    return true;
}

static json_t *summary_to_json(const struct verification *verification)
{
    // clang-format off
    return json_pack("{s:s, s:i, s:i, s:i, s:i, s:i, s:i, s:s?, s:O?}",
        "format", "bulkhead-verify",
        "version", SUMMARY_VERSION,
        "requests", (int)json_array_size(verification->cases),
        "repeats", verification->repeats,
        "warm", verification->tally.warm,
        "differing", verification->tally.differing,
        "failed", verification->tally.failed,
        "first_difference", verification->first_difference.data,
        "fingerprint", verification->fingerprint);
    // clang-format on
}

static bool conclude(const struct verification *verification, struct error *err)
{
    const struct tally *tally = &verification->tally;
    const json_t *recorded = json_member(verification->record, "fingerprint");
    if (recorded && !json_equal(recorded, verification->fingerprint))
        log_warning("the solo replies came under another system_fingerprint");
    if (tally->differing > 0)
        return error_set(err, ERROR_INVALID, "%u of %u replies differ; the first is %s",
                         tally->differing, verification->repeats,
                         buffer_string(&verification->first_difference));
    if (tally->failed > 0)
        return error_set(err, ERROR_UNAVAILABLE, "%u of %u requests failed; the first: %s",
                         tally->failed, verification->repeats, verification->first_failure.message);

    SCOPED_BUFFER line = {0};
    buffer_printf(&line, "All %u repeats of %zu requests equal their solo replies.\n",
                  verification->repeats, json_array_size(verification->cases));
    bench_print(verification->target->config, &line);
    return true;
}

static bool run_rounds(struct verification *verification, struct error *err)
{
    const struct bench_config *config = verification->target->config;
    if (!open_record(verification, err))
        return false;
    if (!config->compare_file && !record_solo_replies(verification, err))
        return false;
    if (config->save_file &&
        !bench_write_json(config->save_file, verification->record, JSON_COMPACT, err))
        return false;
    return repeat_under_load(verification, err);
}

bool verify_run(const struct target *target, struct error *err)
{
    const char *json_file = target->config->json_file;
    SCOPED_VERIFICATION verification = {.target = target};
    if (!run_rounds(&verification, err))
        return false;
    SCOPED_JSON *summary = summary_to_json(&verification);
    if (json_file && !bench_write_figures(json_file, summary, err))
        return false;
    return conclude(&verification, err);
}

json_t *verify_summarize(const struct target *target, struct error *err)
{
    SCOPED_VERIFICATION verification = {.target = target, .is_quiet = true};
    if (!run_rounds(&verification, err) || !check_none_failed(&verification, err))
        return NULL;
    json_t *summary = summary_to_json(&verification);
    if (!summary)
        error_out_of_memory(err);
    return summary;
}
