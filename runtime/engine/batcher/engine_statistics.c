#include "runtime/engine/batcher/engine_statistics.h"

void engine_statistics_add(struct engine_statistics *sum, const struct engine_statistics *part)
{
    sum->running_requests += part->running_requests;
    sum->waiting_requests += part->waiting_requests;
    sum->paused_requests += part->paused_requests;
    sum->page_count += part->page_count;
    sum->live_pages += part->live_pages;
    sum->cached_pages += part->cached_pages;
    sum->prompt_tokens += part->prompt_tokens;
    sum->generated_tokens += part->generated_tokens;
    sum->prefix_queried_tokens += part->prefix_queried_tokens;
    sum->prefix_hit_tokens += part->prefix_hit_tokens;
    sum->preemptions += part->preemptions;
    sum->late_masks += part->late_masks;
    sum->draft_chains += part->draft_chains;
    sum->draft_tokens += part->draft_tokens;
    sum->accepted_tokens += part->accepted_tokens;
    sum->worker_restarts += part->worker_restarts;
    sum->moved_requests += part->moved_requests;
    sum->step_rows += part->step_rows;
    for (int place = 0; place < MAX_DRAFTS; place++)
        sum->accepted_by_place[place] += part->accepted_by_place[place];
    for (int bucket = 0; bucket < STEP_ROW_BUCKETS; bucket++)
        sum->steps_by_rows[bucket] += part->steps_by_rows[bucket];
}
