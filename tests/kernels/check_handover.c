/* send_rows, receive_rows and update_residual without a term. The second of two stages must arrive
 * at the bits that the first one's own update gives, which check_residual.c holds to float64. */
#include <check.h>
#include <dlfcn.h>
#include <string.h>

#include "tests/kernels/checks.h"
#include "tests/kernels/row_check.h"

enum {
    OUTPUTS = 64
};

/* Keeps what is sent in host memory, until it is received. */
struct mailbox {
    struct collective collective;
    bool on_cuda;
    char *bytes;
    size_t capacity;
    size_t length;
};

/* Both of the driver's copies take a destination, a source, a size and a stream. */
static void copy(const struct mailbox *mailbox, const char *cuda_call, void *to, const void *from,
                 void *stream)
{
    if (!mailbox->on_cuda) {
        memcpy(to, from, mailbox->length);
        return;
    }
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    int (*call)(void *, const void *, size_t, void *) = driver ? dlsym(driver, cuda_call) : NULL;
    if (!call)
        ck_abort_msg("cannot find %s: %s", cuda_call, dlerror());
    ck_assert_int_eq(call(to, from, mailbox->length, stream), 0);
}

static bool post(struct collective *collective, const void *sent, size_t bytes, void *stream,
                 struct error *err)
{
    struct mailbox *mailbox = (struct mailbox *)collective;
    if (bytes > mailbox->capacity)
        return error_set(err, ERROR_INTERNAL, "%zu bytes are more than all rows", bytes);
    mailbox->length = bytes;
    copy(mailbox, "cuMemcpyDtoHAsync_v2", mailbox->bytes, sent, stream);
    return true;
}

static bool collect(struct collective *collective, void *received, size_t bytes, void *stream,
                    struct error *err)
{
    struct mailbox *mailbox = (struct mailbox *)collective;
    if (bytes != mailbox->length)
        return error_set(err, ERROR_INTERNAL, "%zu bytes were sent, not %zu", mailbox->length,
                         bytes);
    copy(mailbox, "cuMemcpyHtoDAsync_v2", received, mailbox->bytes, stream);
    return true;
}

struct stage {
    struct rig *rig;
    struct residual_args update;
    struct inner_args product; /* It shows the operand as products see it, which may be in FP8. */
};

/* Rigs that declare alike get the same random weights. */
static struct stage open_stage(const struct variant *variant, struct rig_config config,
                               enum norm_kind norm, struct mailbox *mailbox)
{
    struct rig *rig = rig_open(variant, config);
    uint32_t hidden = config.shape.hidden;
    const struct weights *weights = rig_weights(rig, OUTPUTS, hidden, OF_A_LAYER);
    struct test_norm norms[1 + MAX_FURTHER_NORMS];
    for (size_t i = 0; i < COUNT_OF(norms); i++)
        norms[i] = rig_norm(rig, norm, hidden);
    rig_start(rig, pages_for(config.limits.max_rows), &mailbox->collective);

    struct activation **activations = rig->activations;
    struct stage stage = {
        .rig = rig,
        .update = rig_residual_args(rig),
        .product = {activations[NORMED], activations[INNER], .weights = weights->matrix},
    };
    stage.update.norm = norm_of(norms[0]);
    if (norm == RMS_NORM) {
        stage.update.further_norms[0] =
            (struct further_norm){activations[SECOND_NORMED], vector_of(norms[1].gain)};
        stage.update.further_norms[1] =
            (struct further_norm){activations[THIRD_NORMED], vector_of(norms[2].gain)};
    }
    return stage;
}

static void run_on(struct backend *backend, const void *model)
{
    const struct stage *stage = model;
    backend->operations->update_residual(backend, &stage->update);
    backend->operations->project_inner(backend, &stage->product);
}

/* As in a model, the last update has no norm. */
static void run_and_send(struct backend *backend, const void *model)
{
    const struct stage *stage = model;
    struct residual_args update = rig_residual_args(stage->rig);
    backend->operations->update_residual(backend, &update);
    backend->operations->send_rows(backend, &(struct handover_args){update.residual});
}

static void receive_and_run(struct backend *backend, const void *model)
{
    struct stage stage = *(const struct stage *)model;
    stage.update.term = NULL;
    backend->operations->receive_rows(backend, &(struct handover_args){stage.update.residual});
    run_on(backend, &stage);
}

static void step(const struct stage *stage, uint32_t rows,
                 void (*run)(struct backend *, const void *))
{
    struct batch batch = rig_lone_sequence(stage->rig, 0, rows, false);
    rig_step(stage->rig, &batch, (struct forward_pass){.run = run, .model = stage}, NULL, NULL);
}

static struct table read_rows(struct rig *rig, enum role role, uint32_t rows)
{
    struct table table = rig_table(rig, rows, role == INNER ? OUTPUTS : rig->shape.hidden);
    rig_read(rig, role, table);
    return table;
}

static void check_rows(const struct stage *first, const struct stage *second, uint32_t rows)
{
    static const enum role roles[] = {RESIDUAL, NORMED, INNER, SECOND_NORMED, THIRD_NORMED};
    size_t count = COUNT_OF(roles) - (first->update.further_norms[0].output ? 0 : 2);
    struct table term = rig_random_rows(first->rig, TERM, rows);
    struct table residual = rig_random_rows(first->rig, RESIDUAL, rows);
    rig_write(first->rig, TERM, term);
    rig_write(first->rig, RESIDUAL, residual);
    step(first, rows, run_on);
    struct table uncut[COUNT_OF(roles)];
    for (size_t i = 0; i < count; i++)
        uncut[i] = read_rows(first->rig, roles[i], rows);

    rig_write(first->rig, TERM, term);
    rig_write(first->rig, RESIDUAL, residual);
    step(first, rows, run_and_send);
    step(second, rows, receive_and_run);
    for (size_t i = 0; i < count; i++)
        expect_same_bits(second->rig, read_rows(second->rig, roles[i], rows), uncut[i],
                         "role %d of %u rows in the next stage", roles[i], rows);
}

static void check_width(const struct variant *variant, uint32_t hidden, enum norm_kind norm,
                        uint32_t rows)
{
    struct mailbox mailbox = {
        .collective = {.send = post, .receive = collect},
        .on_cuda = variant->cuda,
        .capacity = (size_t)rows * (hidden + 64) * sizeof(float),
    };
    struct rig_config config = {.shape = {hidden, .inner = OUTPUTS},
                                .limits = {.max_rows = rows, .stage_count = 2}};
    struct stage first = open_stage(variant, config, norm, &mailbox);
    config.stage = 1;
    config.poison = true;
    struct stage second = open_stage(variant, config, norm, &mailbox);
    mailbox.bytes = RIG_ARRAY(first.rig, char, mailbox.capacity);
    check_rows(&first, &second, rows);
    check_rows(&first, &second, 1);
    rig_free(first.rig);
    rig_free(second.rig);
}

void check_handover(const struct variant *variant)
{
    check_width(variant, 256, RMS_NORM, 37);
    check_width(variant, 384, LAYER_NORM, 5);
    if (variant->cuda) {
        check_width(variant, 4096, RMS_NORM, 300);
        check_width(variant, 8192, RMS_NORM, 70);
    }
}
