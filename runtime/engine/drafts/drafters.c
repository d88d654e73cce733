#include "runtime/engine/drafts/drafters.h"

#include <string.h>

#include "runtime/engine/drafts/expected.h"
#include "runtime/engine/drafts/forced.h"
#include "runtime/engine/drafts/ngrams.h"
#include "runtime/engine/drafts/slot_drafts.h"

struct slot {
    struct expected expected;
    struct ngrams ngrams;
    struct slot_drafts drafts;
    int32_t guesses[FORECAST_TOKENS];
};

struct drafters {
    const struct speculation *speculation;
    struct acceptance of_slot_drafts;
    uint32_t *ngram_indexes; /* The system backs only the part that gets used. */
    size_t ngram_index_size;
    struct slot slots[];
};

struct drafters *drafters_new(const struct step_limits *limits,
                              const struct speculation *speculation, struct error *err)
{
    SCOPED(drafters) *drafters =
        calloc(1, sizeof *drafters + limits->max_sequences * sizeof(struct slot));
    if (drafters) {
        drafters->speculation = speculation;
        drafters->ngram_index_size = ngrams_index_size(limits->max_context);
        drafters->ngram_indexes =
            calloc(limits->max_sequences * drafters->ngram_index_size, sizeof(uint32_t));
    }
    if (!drafters || !drafters->ngram_indexes) {
        (void)error_out_of_memory(err);
        return NULL;
    }
    return MOVE(drafters);
}

void drafters_free(struct drafters *drafters)
{
    if (drafters)
        free(drafters->ngram_indexes);
    free(drafters);
}

void drafters_begin(struct drafters *drafters, const struct sequence *sequence)
{
    struct slot *slot = &drafters->slots[sequence->seat.slot];
    *slot = (struct slot){0};
    if (drafters->speculation->uses_ngrams)
        ngrams_begin(&slot->ngrams, drafters->speculation, sequence,
                     &drafters->ngram_indexes[sequence->seat.slot * drafters->ngram_index_size]);
}

static float expected_gain(const struct draft_offer *offer)
{
    float gain = 0;
    for (uint32_t i = 0; i < offer->count; i++)
        gain += offer->chances[i];
    return gain;
}

/* With a fixed length nothing is weighed, and the first drafter that has an offer keeps it. */
static bool is_better(const struct drafters *drafters, const struct draft_offer *offer,
                      const struct draft_offer *best)
{
    if (drafters->speculation->is_fixed)
        return best->count == 0;
    return expected_gain(offer) > expected_gain(best);
}

/* The first `unknown` tokens of the forecast are for the draws in flight. */
static void consider_forecast(const struct drafters *drafters, struct slot *slot,
                              const struct forecast *forecast, uint32_t unknown,
                              struct draft_offer *best)
{
    if (forecast->count <= unknown)
        return;
    struct draft_offer offer = {.tokens = slot->guesses, .is_guessed = true};
    float chance = 1;
    for (uint32_t i = forecast->outlives_errors ? unknown : 0; i < forecast->count; i++) {
        chance *= forecast->rates[i];
        if (i >= unknown)
            offer.chances[offer.count++] = chance;
    }
    if (!is_better(drafters, &offer, best))
        return;
    *best = offer;
    uint32_t first = MIN(unknown, 1); /* The first draw in flight is never a draft. */
    memcpy(slot->guesses, &forecast->tokens[first], (forecast->count - first) * sizeof(int32_t));
}

static struct draft_offer offer_slot_drafts(const struct drafters *drafters,
                                            const struct sequence *sequence, uint32_t most)
{
    struct draft_offer offer = {
        .count = MIN(most, sequence->progress.slot_drafts),
        .tokens = drafters->slots[sequence->seat.slot].drafts.tokens,
    };
    float rate = drafters_slot_rate(drafters, sequence);
    for (uint32_t i = 0; i < offer.count; i++)
        offer.chances[i] = i == 0 ? rate : offer.chances[i - 1] * rate;
    return offer;
}

struct draft_offer drafters_offer(struct drafters *drafters, const struct sequence *sequence,
                                  uint32_t most)
{
    struct slot *slot = &drafters->slots[sequence->seat.slot];
    uint32_t unknown = sequence->progress.pending_draws - 1;
    assert(most <= MAX_DRAFTS && unknown + most <= FORECAST_TOKENS);
    struct draft_offer best = {0};
    struct forecast forecast;

    expected_forecast(&slot->expected, sequence, unknown + most, &forecast);
    consider_forecast(drafters, slot, &forecast, unknown, &best);
    forced_forecast(sequence, unknown + most, &forecast);
    consider_forecast(drafters, slot, &forecast, unknown, &best);
    if (drafters->speculation->uses_ngrams) {
        ngrams_forecast(&slot->ngrams, sequence, unknown + most, &forecast);
        consider_forecast(drafters, slot, &forecast, unknown, &best);
    }
    struct draft_offer from_slot = offer_slot_drafts(drafters, sequence, most);
    return is_better(drafters, &from_slot, &best) ? from_slot : best;
}

void drafters_note_slot(struct drafters *drafters, const struct sequence *sequence,
                        const int32_t *tokens, uint32_t count)
{
    slot_drafts_replace(&drafters->slots[sequence->seat.slot].drafts, sequence, tokens, count,
                        &drafters->of_slot_drafts);
}

float drafters_slot_rate(const struct drafters *drafters, const struct sequence *sequence)
{
    return slot_drafts_rate(&drafters->slots[sequence->seat.slot].drafts,
                            &drafters->of_slot_drafts);
}

bool drafters_slot_is_proven(const struct drafters *drafters)
{
    return acceptance_has_recent_hit(&drafters->of_slot_drafts);
}
