/* A gather goes in rounds: each rank fills its own tray, all meet, and each reads every tray.
 * Rounds alternate between two sets of trays. One meeting a round is then enough, since nobody can
 * return to a set before everybody has finished reading it and come to the next meeting. */
#include "parallel/shared_collective.h"

#include <limits.h>
#include <linux/futex.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "base/clock.h"
#include "base/file.h"

enum {
    TRAY_BYTES = 256 << 10,
    CACHE_LINE = 64,
};

static const double spin_seconds = 50e-6; /* About what sleeping and waking cost. */

struct shared_memory {
    alignas(CACHE_LINE) atomic_uint arrivals; /* At all meetings so far. It wraps around. */
    alignas(CACHE_LINE) atomic_uint sleepers;
    alignas(CACHE_LINE) char trays[][2][TRAY_BYTES]; /* By rank, then by set. */
};

struct shared_collective {
    struct collective collective;
    struct shared_member member;
    struct shared_memory *memory;
    uint32_t round;
};

static size_t memory_bytes(uint32_t rank_count)
{
    return sizeof(struct shared_memory) + (size_t)rank_count * 2 * TRAY_BYTES;
}

static bool has_reached(uint32_t arrivals, uint32_t everybody)
{
    return (int32_t)(arrivals - everybody) >= 0;
}

static bool spin_until(struct shared_memory *memory, uint32_t everybody)
{
    for (double deadline = clock_now() + spin_seconds; clock_now() < deadline;) {
        if (has_reached(atomic_load(&memory->arrivals), everybody))
            return true;
    }
    return false;
}

static void sleep_until(struct shared_memory *memory, uint32_t everybody)
{
    atomic_fetch_add(&memory->sleepers, 1);
    uint32_t arrivals;
    while (!has_reached(arrivals = atomic_load(&memory->arrivals), everybody))
        syscall(SYS_futex, &memory->arrivals, FUTEX_WAIT, arrivals, NULL, NULL, 0);
    atomic_fetch_sub(&memory->sleepers, 1);
}

static void meet(struct shared_collective *self)
{
    struct shared_memory *memory = self->memory;
    uint32_t everybody = ++self->round * self->member.rank_count;
    bool is_last = atomic_fetch_add(&memory->arrivals, 1) + 1 == everybody;
    if (is_last) {
        if (atomic_load(&memory->sleepers) > 0)
            syscall(SYS_futex, &memory->arrivals, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
    } else if (!self->member.has_own_core || !spin_until(memory, everybody)) {
        sleep_until(memory, everybody);
    }
}

static bool all_gather(struct collective *collective, const void *sent, void *received,
                       size_t block_bytes, void *stream, struct error *err)
{
    (void)stream;
    (void)err;
    struct shared_collective *self = (struct shared_collective *)collective;
    for (size_t offset = 0; offset < block_bytes; offset += TRAY_BYTES) {
        size_t length = MIN(block_bytes - offset, TRAY_BYTES);
        uint32_t set = self->round % 2;
        memcpy(self->memory->trays[self->member.rank][set], (const char *)sent + offset, length);
        meet(self);
        for (uint32_t rank = 0; rank < self->member.rank_count; rank++) {
            char *block = (char *)received + rank * block_bytes;
            memcpy(block + offset, self->memory->trays[rank][set], length);
        }
    }
    return true;
}

static void leave(struct collective *collective)
{
    struct shared_collective *self = (struct shared_collective *)collective;
    munmap(self->memory, memory_bytes(self->member.rank_count));
    free(self);
}

int shared_collective_create(uint32_t rank_count, struct error *err)
{
    int descriptor = memfd_create("bulkhead-collective", MFD_CLOEXEC);
    if (descriptor < 0 || ftruncate(descriptor, (off_t)memory_bytes(rank_count)) < 0) {
        error_write_errno(err, "cannot make shared memory for %u ranks", rank_count);
        descriptor_close(&descriptor);
    }
    return descriptor;
}

static bool map_memory(struct shared_collective *self, int descriptor, struct error *err)
{
    size_t bytes = memory_bytes(self->member.rank_count);
    struct stat status;
    if (fstat(descriptor, &status) < 0 || (size_t)status.st_size != bytes)
        return error_set(err, ERROR_INTERNAL, "there is no shared memory for %u ranks",
                         self->member.rank_count);
    self->memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    return self->memory != MAP_FAILED || error_set_errno(err, "cannot map the shared memory");
}

struct collective *shared_collective_join(int descriptor, const struct shared_member *member,
                                          struct error *err)
{
    struct shared_collective *self = calloc(1, sizeof *self);
    if (!self) {
        error_out_of_memory(err);
        return NULL;
    }
    self->collective = (struct collective){.all_gather = all_gather, .free = leave};
    self->member = *member;
    if (!map_memory(self, descriptor, err)) {
        free(self);
        return NULL;
    }
    return &self->collective;
}
