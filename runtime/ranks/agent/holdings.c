#include "runtime/ranks/agent/holdings.h"

#include <stdio.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/host.h"
#include "runtime/ranks/front/survey.h"
#include "runtime/ranks/placement/drafting.h"

static bool stops_fetching(void *context)
{
    const struct agent_options *options = ((struct holdings *)context)->options;
    return !options->keep_running(options->context, "fetching the drafter or adapters");
}

static struct hub_request fetching_for(struct holdings *holdings)
{
    return (struct hub_request){.is_cancelled = stops_fetching, .context = holdings};
}

static bool keeps_reading(void *context)
{
    const struct agent_options *options = ((struct holdings *)context)->options;
    return options->keep_running(options->context,
                                 "reading the weights to compare them between hosts");
}

static bool fetch_own_drafter(struct holdings *holdings, struct error *err)
{
    if (holdings->own_drafter.folder[0])
        return true;
    struct drafting drafting;
    if (!drafting_choose(holdings->options->config, holdings->model, fetching_for(holdings),
                         &drafting, err))
        return false;
    holdings->own_drafter = drafting.choice;
    return true;
}

void holdings_end_epoch(struct holdings *holdings)
{
    model_description_free(MOVE(holdings->model));
}

void holdings_release(struct holdings *holdings)
{
    holdings_end_epoch(holdings);
    own_adapters_release(&holdings->adapters);
}

/* Without a drafter of its own, a host looks where the front has one. */
static struct drafter_choice find_drafter(const struct holdings *holdings,
                                          const struct drafter_choice *fronts)
{
    struct drafter_choice drafter = *fronts;
    if (drafter.folder[0] && holdings->own_drafter.folder[0])
        memcpy(drafter.folder, holdings->own_drafter.folder, sizeof drafter.folder);
    return drafter;
}

static bool offer_model(struct holdings *holdings, const struct assignment_message *assignment,
                        struct error *err)
{
    const char *folder = holdings->options->folder;
    const char *const weights_folders[] = {
        [WEIGHTS_OF_MODEL] = folder,
        [WEIGHTS_APART] = assignment->weights_folder,
        [WEIGHTS_DUMMY] = NULL,
    };
    holdings->model = model_description_open_apart(
        folder, weights_folders[assignment->weights_source], &assignment->overrides,
        (enum export_kind)assignment->export_kind, err);
    if (!holdings->model || (assignment->drafter.folder[0] && !fetch_own_drafter(holdings, err)))
        return false;
    holdings->stamped_drafter = (struct drafter_choice){0};
    holdings->stamp = holdings->model->stamp;

    const struct model_description *whole = holdings->model;
    SCOPED(model_description) *drafted = NULL;
    struct drafter_choice drafter = find_drafter(holdings, &assignment->drafter);
    if (drafter.folder[0]) {
        drafted = drafting_describe(&drafter, holdings->model, err);
        whole = drafted;
    }
    if (assignment->is_update)
        holdings->contents = (struct model_contents){0};
    struct vigil vigil = {keeps_reading, holdings};
    if (!whole || !model_contents_update(&holdings->contents, whole, vigil, err))
        return false;
    holdings->offer.contents = holdings->contents.digest;
    return true;
}

static bool offer_cards(struct holdings *holdings, uint32_t worker_count, bool shares_card,
                        struct error *err)
{
    const struct agent_options *options = holdings->options;
    struct executor_options probing = {.config = options->config,
                                       .keep_starting = options->keep_running,
                                       .context = options->context};
    struct card_survey *survey = &holdings->survey;
    SCOPED(group) *probe = NULL;
    uint32_t cards[MAX_RANKS];
    if ((survey->found.count == 0 && !survey_cards(&probing, &probe, survey, err)) ||
        !placement_choose_for_agent(options->config, survey, shares_card ? 1 : worker_count, cards,
                                    err))
        return false;
    for (uint32_t place = 0; place < worker_count; place++) {
        struct offered_card *card = &holdings->offer.cards[place];
        card->index = cards[shares_card ? 0 : place];
        (void)snprintf(card->name, sizeof card->name, "%s", survey->found.cards[card->index].name);
    }
    return true;
}

bool holdings_make_offer(struct holdings *holdings, const struct assignment_message *assignment,
                         struct error *err)
{
    const struct config *config = holdings->options->config;
    uint32_t worker_count = MAX(assignment->worker_count / config->nnodes, 1);
    uint32_t threads = config->threads == CONFIG_AUTO ? host_processor_count() : config->threads;
    struct host_memory memory;
    if (!host_memory(&memory, err))
        return false;
    holdings->offer = (struct offer_message){.free_host_bytes = memory.available_bytes,
                                             .threads = MAX(threads / worker_count, 1)};
    if (!assignment->on_cuda && config->device == CONFIG_DEVICE_CUDA)
        return error_set(err, ERROR_INVALID,
                         "host 0 runs on the CPU, but on host %u --device is cuda",
                         config->node_rank);
    if (assignment->on_cuda && !offer_cards(holdings, worker_count, assignment->shares_card, err))
        return false;
    return own_adapters_gather(&holdings->adapters, config, fetching_for(holdings), err) &&
           offer_model(holdings, assignment, err);
}

static bool stamp_with_drafter(struct holdings *holdings, const struct drafter_choice *drafter,
                               struct error *err)
{
    if (memcmp(drafter, &holdings->stamped_drafter, sizeof *drafter) == 0)
        return true;
    const struct model_description *whole = holdings->model;
    SCOPED(model_description) *drafted = NULL;
    if (drafter->method != DRAFTER_NONE) {
        drafted = drafting_describe(drafter, holdings->model, err);
        whole = drafted;
    }
    if (!whole)
        return false;
    holdings->stamped_drafter = *drafter;
    holdings->stamp = whole->stamp;
    return true;
}

bool holdings_localize_setup(struct holdings *holdings, uint32_t place, struct setup_message *setup,
                             struct error *err)
{
    setup->drafter = find_drafter(holdings, &setup->drafter);
    if (!stamp_with_drafter(holdings, &setup->drafter, err))
        return false;
    setup->stamp = holdings->stamp;
    setup->device = holdings->offer.cards[place].index;
    setup->threads = holdings->offer.threads;
    return setup_name_folders(setup, holdings->model->folder, holdings->model->weights_folder, err);
}

/* Without a copy of its own, a host looks where the front has one. */
void holdings_localize_adapter(const struct holdings *holdings, struct adapter_message *adapter)
{
    const char *folder = own_adapters_find(&holdings->adapters, &adapter->digest);
    if (folder)
        (void)snprintf(adapter->folder, sizeof adapter->folder, "%s", folder);
}
