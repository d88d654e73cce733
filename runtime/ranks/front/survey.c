#include "runtime/ranks/front/survey.h"

#include "runtime/ranks/front/start_watch.h"
#include "runtime/ranks/wire/modules.h"

bool survey_cards(const struct executor_options *options, struct group **probe,
                  struct card_survey *survey, struct error *err)
{
    *survey = (struct card_survey){.has_module = module_exists(CUDA_MODULE_FILE),
                                   .visible_devices = getenv("CUDA_VISIBLE_DEVICES")};
    if (!survey->has_module || options->config->device == CONFIG_DEVICE_CPU)
        return true;
    *probe = group_start(&(struct group_command){NULL, "probe", 1, -1}, err);
    if (!*probe)
        return false;

    struct start_watch watch = {options, *probe, 1, .status = "looking for GPUs"};
    uint32_t member;
    struct frame frame;
    if (start_watch_next(&watch, &member, &frame, err) &&
        message_read(&frame, MESSAGE_DEVICES, &survey->found, err))
        return true;
    return error_prefix(err, "cannot list the GPUs");
}
