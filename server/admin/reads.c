#include "server/admin/reads.h"

#include <stdio.h>

#include "config/lora.h"
#include "runtime/ranks/front/executor.h"
#include "server/admin/admin.h"

void admin_is_paused(struct call *call)
{
    call_reply_printf(call, "{\"is_paused\":%s}",
                      admin_paused(call->service->admin) ? "true" : "false");
}

void admin_is_sleeping(struct call *call)
{
    call_reply_printf(call, "{\"is_sleeping\":%s}",
                      admin_sleeping(call->service->admin) ? "true" : "false");
}

void admin_weight_info(struct call *call)
{
    const struct service *service = call->service;
    call_reply_printf(call, "{\"weight_version\":\"%s\"}",
                      served_model_fingerprint(service->model, service->weights).text);
}

void admin_get_world_size(struct call *call)
{
    struct engine *engine = call->service->engine;
    call_reply_printf(call, "{\"world_size\":%u}",
                      engine_replica_count(engine) * engine_facts(engine)->rank_count);
}

/* The part of vLLM's configuration that trainers check. */
void admin_server_info(struct call *call)
{
    const struct service *service = call->service;
    char lora[96] = "null";
    if (service->config->enable_lora)
        (void)snprintf(lora, sizeof lora,
                       "{\"max_lora_rank\":%u,\"max_loras\":%u,\"max_cpu_loras\":%u}",
                       service->config->max_lora_rank, service->config->max_loras,
                       lora_kept_count(service->config));
    const struct executor_facts *facts = engine_facts(service->engine);
    uint32_t stages = facts->limits.stage_count;
    bool is_processed = service->config->logprobs_mode == CONFIG_LOGPROBS_PROCESSED;
    call_reply_printf(
        call,
        "{\"vllm_config\":{"
        "\"model_config\":{\"max_model_len\":%u,\"logprobs_mode\":\"%s\"},"
        "\"parallel_config\":{\"tensor_parallel_size\":%u,\"pipeline_parallel_size\":%u,"
        "\"data_parallel_size\":%u},"
        "\"lora_config\":%s,\"weight_transfer_config\":null}}",
        service->model->max_context, is_processed ? "processed_logprobs" : "raw_logprobs",
        facts->rank_count / stages, stages, engine_replica_count(service->engine), lora);
}
