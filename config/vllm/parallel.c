/* vLLM's flags for ranks, replicas and hosts. */
#include "config/vllm/rows.h"

// clang-format off
const struct vllm_group vllm_parallel_groups[] = {
    {NOTED("each rank is always a process of its own"), FLAGS(
        {.name = "distributed-executor-backend", VALUE},
    )},
    {NOTED("ranks are always summed in order"), FLAGS(
        {.name = "disable-custom-all-reduce"},
    )},
    {NOTED("-tp divides every expert among the ranks, and each replica of -dp holds them all"),
     FLAGS(
        {.name = "enable-expert-parallel", .short_name = "ep"},
    )},
    {NOTED("the ranks divide the work in one fixed way"), FLAGS(
        {.name = "enable-ep-weight-filter"},
        {.name = "enable-eplb"},
        {.name = "eplb-config", VALUE},
        {.name = "expert-placement-strategy", VALUE},
        {.name = "all2all-backend", VALUE},
        {.name = "enable-hc-sp"},
        {.name = "enable-batch-sharded-sampling"},
        {.name = "enable-dbo"},
        {.name = "ubatch-size", VALUE},
        {.name = "dbo-decode-token-threshold", VALUE},
        {.name = "dbo-prefill-token-threshold", VALUE},
        {.name = "dbo-schedule", VALUE},
        {.name = "dcp-comm-backend", VALUE},
        {.name = "dcp-q-replicate"},
        {.name = "dcp-kv-cache-interleave-size", VALUE},
        {.name = "cp-kv-cache-interleave-size", VALUE},
        {.name = "pp-microbatch-min-tokens", VALUE},
    )},
    {NOTED("replicas never wait for each other"), FLAGS(
        {.name = "dp-sync-interval", VALUE},
        {.name = "disable-nccl-for-dp-synchronization"},
        {.name = "enable-prefill-hold"},
        {.name = "prefill-hold-ttft-weight", VALUE},
        {.name = "prefill-hold-max-wait", VALUE},
        {.name = "aggregate-engine-logging"},
    )},
    {NOTED("--step-timeout decides when a rank is hung"), FLAGS(
        {.name = "cpu-distributed-timeout-seconds", VALUE},
        {.name = "all2all-timeout-seconds", VALUE},
        {.name = "watchdog-config", VALUE},
    )},
    {NOTED("the system places the ranks"), FLAGS(
        {.name = "numa-bind"},
    )},
    {REFUSED("ranks are not pinned; start the server under numactl"), FLAGS(
        {.name = "numa-bind-nodes", VALUES},
        {.name = "numa-bind-cpus", VALUES},
    )},
    {REFUSED("use --tensor-parallel-size"), FLAGS(
        {.name = "decode-context-parallel-size", .short_name = "dcp", VALUE_BUT("1")},
        {.name = "prefill-context-parallel-size", .short_name = "pcp", VALUE_BUT("1")},
    )},
    {REFUSED("--data-parallel-size puts replicas on one host, behind one port; for more, start "
             "several servers behind a load balancer"), FLAGS(
        {.name = "data-parallel-size-local", .short_name = "dpl", VALUE_BUT("1")},
        {.name = "data-parallel-rank", .short_name = "dpn", VALUE},
        {.name = "data-parallel-start-rank", .short_name = "dpr", VALUE_BUT("0")},
        {.name = "data-parallel-address", .short_name = "dpa", VALUE},
        {.name = "data-parallel-rpc-port", .short_name = "dpp", VALUE},
        {.name = "data-parallel-backend", .short_name = "dpb", VALUE_BUT("mp")},
        {.name = "data-parallel-coordinator-startup-timeout-seconds", VALUE},
        {.name = "data-parallel-hybrid-lb", .short_name = "dph"},
        {.name = "data-parallel-external-lb", .short_name = "dpe"},
        {.name = "data-parallel-multi-port-external-lb", .short_name = "dpm"},
        {.name = "data-parallel-supervisor-port", VALUE},
        {.name = "dp-supervisor-probe-interval-s", VALUE},
        {.name = "dp-supervisor-probe-timeout-s", VALUE},
        {.name = "dp-supervisor-probe-failure-threshold", VALUE},
        {.name = "enable-elastic-ep"},
        {.name = "elastic-ep-max-dp-size", VALUE},
    )},
    {REFUSED("hosts meet at --master-addr and --master-port"), FLAGS(
        {.name = "headless-client-handshake-address", VALUE},
    )},
    {REFUSED("failed ranks are restarted together, with no settings; leave it out"), FLAGS(
        {.name = "enable-fault-tolerance"},
        {.name = "fault-tolerance-config", VALUE},
    )},
    {0},
};
// clang-format on
