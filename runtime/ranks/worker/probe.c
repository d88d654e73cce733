/* `bulkhead probe`: lists the cards in a process of its own, so that the front never loads CUDA. */
#include <stdio.h>

#include "base/log.h"
#include "parallel/group.h"
#include "runtime/ranks/wire/modules.h"
#include "runtime/ranks/wire/protocol.h"
#include "runtime/ranks/worker/worker.h"

static bool report_cards(struct link *link, struct error *err)
{
    struct devices_message devices = {0};
    /* A module that cannot load, for want of CUDA's libraries, is one more way to have no card. */
    struct error absence = {0};
    const struct cuda_module *cuda = module_load(CUDA_MODULE_FILE, CUDA_MODULE_SYMBOL, &absence);
    if (cuda && !cuda->list_devices(devices.cards, MAX_CARDS, &devices.count, &absence, err))
        return false;
    (void)snprintf(devices.absence, sizeof devices.absence, "%s", absence.message);
    struct frame frame = message_frame(MESSAGE_DEVICES, &devices);
    return link_send(link, &frame, err);
}

int probe_main(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    struct error err;
    SCOPED(link) *link = group_join(&err);
    if (!link) {
        log_error("%s", err.message);
        return EXIT_FAILURE;
    }
    if (!report_cards(link, &err)) {
        message_send_failure(link, &err);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
