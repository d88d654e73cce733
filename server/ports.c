#include "server/ports.h"

#include <stdio.h>
#include <sys/resource.h>

#include "base/arithmetic.h"
#include "base/file.h"
#include "base/listener.h"
#include "base/log.h"
#include "server/access/origin.h"
#include "server/api/reply/reply.h"
#include "server/routes/gate.h"

enum {
    /* Accepted beyond the limit, so that they can be told why they are refused. */
    SPARE_CONNECTIONS = 128,
    METRICS_CONNECTIONS = 128,
    OTHER_DESCRIPTORS = 256, /* Workers, files and the loop itself. */
    MAX_PEM_BYTES = 1 << 20,
};

/* Raises the limit on descriptors, and returns the number of connections that it allows. The files
 * of large replies never lower that number, since a reply can do without. */
static uint32_t make_room_for_connections(const struct config *config)
{
    const uint32_t wanted = config->max_connections;
    const rlim_t reserved = SPARE_CONNECTIONS + METRICS_CONNECTIONS + OTHER_DESCRIPTORS;
    const rlim_t reply_files = MIN(wanted, config->max_queued_bytes / REPLY_SPILL_BYTES + 1);
    const rlim_t ample = wanted + reserved + reply_files;
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= ample)
        return wanted;
    struct rlimit raised = {MIN(ample, limit.rlim_max), limit.rlim_max};
    if (setrlimit(RLIMIT_NOFILE, &raised) == 0)
        limit = raised;
    if (limit.rlim_cur >= wanted + reserved)
        return wanted;

    /* However low the limit, a quarter of it goes to connections. */
    uint32_t allowed = (uint32_t)(limit.rlim_cur - MIN(reserved, limit.rlim_cur * 3 / 4));
    allowed = MIN(allowed, wanted);
    log_warning("the limit on open files (ulimit -n) lowers --max-connections to %u", allowed);
    return allowed;
}

static struct http_options common_options(struct service *service)
{
    return (struct http_options){
        .context = service,
        .receive_timeout = service->config->receive_timeout,
        .send_timeout = service->config->send_timeout,
        .keep_alive_timeout = service->config->keep_alive_timeout,
    };
}

static bool open_api(struct ports *ports, uv_loop_t *loop, struct service *service,
                     struct error *err)
{
    const struct config *config = service->config;
    struct http_options options = common_options(service);
    if (config->ssl_certfile) {
        if (!file_read(config->ssl_certfile, MAX_PEM_BYTES, &ports->certificate, err) ||
            !file_read(config->ssl_keyfile, MAX_PEM_BYTES, &ports->private_key, err))
            return false;
        options.certificate = buffer_string(&ports->certificate);
        options.private_key = buffer_string(&ports->private_key);
    }
    service->max_connections = make_room_for_connections(config);
    options.max_connections = service->max_connections;
    options.spare_connections = SPARE_CONNECTIONS;
    options.handler = &api_gate;

    struct listener listener;
    if (!listener_open(&listener, config->host, (uint16_t)config->port, err))
        return false;
    service->on_loopback = listener.loopback;
    (void)snprintf(ports->url, sizeof ports->url, "%s://%s", options.certificate ? "https" : "http",
                   listener.authority);
    ports->api = http_server_new(loop, listener.descriptor, &options, err);
    return ports->api != NULL;
}

static bool open_metrics(struct ports *ports, uv_loop_t *loop, struct service *service,
                         struct error *err)
{
    const struct config *config = service->config;
    struct http_options options = common_options(service);
    options.max_connections = METRICS_CONNECTIONS / 2;
    options.spare_connections = METRICS_CONNECTIONS / 2;
    options.handler = &metrics_gate;

    struct listener listener;
    if (!listener_open(&listener, config->host, (uint16_t)config->metrics_port, err))
        return error_prefix(err, "--metrics-port");
    ports->metrics = http_server_new(loop, listener.descriptor, &options, err);
    if (!ports->metrics)
        return false;
    log_info("health and metrics are at http://%s", listener.authority);
    return true;
}

bool ports_open(struct ports *ports, uv_loop_t *loop, struct service *service, struct error *err)
{
    if (!open_api(ports, loop, service, err) ||
        (service->config->metrics_port >= 0 && !open_metrics(ports, loop, service, err)))
        return false;
    log_info("listening on %s", ports->url);
    origins_warn_of_unusable(&service->config->allowed_origins);
    if (!service->on_loopback && api_keys_count(service->keys) == 0)
        log_warning("anyone who can reach this machine can use the server; --api-key or "
                    "--api-key-file restricts it");
    return true;
}

void ports_close(struct ports *ports)
{
    http_server_close(ports->api);
    http_server_close(ports->metrics);
    buffer_release(&ports->certificate);
    buffer_release(&ports->private_key);
    *ports = (struct ports){0};
}
