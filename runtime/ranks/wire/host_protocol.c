#include "runtime/ranks/wire/host_protocol.h"

#include <string.h>

#include "config/hosts.h"
#include "runtime/ranks/wire/modules.h"

static const uint32_t sizes[] = {
    [HOST_ASSIGNMENT] = sizeof(struct assignment_message),
    [HOST_OFFER] = sizeof(struct offer_message),
    [HOST_BEGIN] = 0,
};

static bool assignment_is_sound(const struct assignment_message *assignment)
{
    return assignment->worker_count > 0 && assignment->worker_count <= MAX_RANKS &&
           assignment->export_kind <= EXPORT_ALL_STATES &&
           assignment->weights_source <= WEIGHTS_DUMMY &&
           IS_TERMINATED(assignment->weights_folder) &&
           IS_TERMINATED(assignment->overrides.rotation) &&
           assignment->drafter.method <= DRAFTER_DFLASH &&
           assignment->drafter.max_drafts <= MAX_DRAFTS &&
           IS_TERMINATED(assignment->drafter.folder);
}

static bool offer_is_sound(const struct offer_message *offer)
{
    for (uint32_t i = 0; i < MAX_RANKS; i++) {
        if (!IS_TERMINATED(offer->cards[i].name))
            return false;
    }
    return offer->threads > 0;
}

void host_message_send(struct tunnel *tunnel, enum host_message_kind kind, const void *message)
{
    struct envelope envelope = {.purpose = ENVELOPE_HOST, .detail = kind};
    tunnel_send(tunnel, envelope_frame(envelope, message, sizes[kind]));
}

bool host_message_read(const struct frame *frame, enum host_message_kind expected, void *message,
                       struct error *err)
{
    struct envelope envelope = envelope_of(frame);
    if (envelope.purpose != ENVELOPE_HOST || envelope.detail != expected ||
        frame->length != sizes[expected])
        return envelope_refuse(frame, err);
    if (expected == HOST_BEGIN)
        return true;
    memcpy(message, frame->bytes, frame->length);
    bool is_sound = expected == HOST_OFFER ? offer_is_sound(message) : assignment_is_sound(message);
    return is_sound || envelope_refuse(frame, err);
}

struct tls_key *host_prepare_meeting(const struct config *config, struct meeting *meeting,
                                     struct error *err)
{
    *meeting = (struct meeting){
        .address = config->master_addr,
        .port = (uint16_t)config->master_port,
        .patience = config->heartbeat_timeout,
        .self = {HOSTS_PROTOCOL, config->node_rank, config->nnodes, .version = BULKHEAD_VERSION},
    };
    SCOPED_BUFFER secret = {0};
    if (!module_digest_build(&meeting->self.build, err) || !hosts_read_secret(config, &secret, err))
        return NULL;
    struct tls_key *key = tls_key_new(&secret, err);
    meeting->key = key;
    return key;
}
