#include "runtime/ranks/check/survey.h"

#include "base/clock.h"
#include "parallel/group.h"
#include "runtime/ranks/placement/byte_text.h"
#include "runtime/ranks/wire/modules.h"

static bool await(struct group *probe, double seconds, enum message_kind kind, void *message,
                  struct error *err)
{
    uint32_t member;
    struct frame frame;
    enum group_event event = group_wait(probe, -1, clock_now() + seconds, &member, &frame, err);
    if (event == GROUP_TIMEOUT)
        return error_set(err, ERROR_DEVICE, "the driver did not answer within %g s", seconds);
    return event == GROUP_FRAME && message_read(&frame, kind, message, err);
}

bool survey_take(const struct config *config, struct survey *survey, struct error *err)
{
    *survey = (struct survey){.cards = {.has_module = module_exists(CUDA_MODULE_FILE),
                                        .visible_devices = getenv("CUDA_VISIBLE_DEVICES")}};
    if (!survey->cards.has_module || config->device == CONFIG_DEVICE_CPU)
        return true;
    struct group_command command = {.subcommand = "probe-links", .member_count = 1, .shared = -1};
    SCOPED(group) *probe = group_start(&command, err);
    double seconds = config->step_timeout;
    if (!probe || !await(probe, seconds, MESSAGE_DEVICES, &survey->cards.found, err))
        return error_prefix(err, "cannot list the GPUs");
    return survey->cards.found.count == 0 ||
           await(probe, seconds, MESSAGE_LINKS, &survey->links, err) ||
           error_prefix(err, "cannot list the links between the GPUs");
}

static void write_peers(const struct survey *survey, uint32_t card, enum card_link kind,
                        const char *way, struct buffer *out)
{
    uint32_t count = 0;
    for (uint32_t peer = 0; peer < survey->cards.found.count; peer++) {
        if (peer != card && survey->links.cards.kinds[card][peer] == kind)
            buffer_printf(out, "%s%u", count++ ? ", " : "  reaches ", peer);
    }
    if (count > 0)
        buffer_printf(out, " %s\n", way);
}

static void write_versions(const struct links_message *links, struct buffer *out)
{
    uint32_t cuda = links->cards.driver_version;
    uint32_t nccl = links->nccl_version;
    buffer_printf(out, "The driver supports CUDA %u.%u. ", cuda / 1000, cuda % 1000 / 10);
    if (links->nccl_absence[0])
        buffer_printf(out, "NCCL is missing: %s\n", links->nccl_absence);
    else
        buffer_printf(out, "NCCL is %u.%u.%u.\n", nccl / 10000, nccl % 10000 / 100, nccl % 100);
}

void survey_write(const struct survey *survey, struct buffer *out)
{
    const struct devices_message *found = &survey->cards.found;
    if (found->count > 0)
        write_versions(&survey->links, out);
    for (uint32_t i = 0; i < found->count; i++) {
        const struct device_info *card = &found->cards[i];
        buffer_printf(out, "Card %u: %s, %s, compute capability %u.%u, %s\n", i, card->name,
                      BYTE_TEXT(card->total_bytes), card->capability / 10, card->capability % 10,
                      card->uuid);
        write_peers(survey, i, LINK_WITH_ATOMICS, "directly and with atomics, as over NVLink", out);
        write_peers(survey, i, LINK_DIRECT, "directly, as over PCIe", out);
        write_peers(survey, i, LINK_THROUGH_HOST, "only through the host's memory", out);
    }
}
