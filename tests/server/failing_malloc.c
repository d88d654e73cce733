/* Preloaded into the front, this fails one allocation on demand. The file FAILING_MALLOC_COUNTER
 * holds a number that each allocation counts down; the one that takes it to zero fails. */
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);

static _Atomic int64_t *countdown;

__attribute__((constructor)) static void map_counter(void)
{
    const char *path = getenv("FAILING_MALLOC_COUNTER");
    int descriptor = path ? open(path, O_RDWR) : -1;
    countdown = mmap(NULL, sizeof *countdown, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (countdown == MAP_FAILED)
        abort();
    close(descriptor);
    unsetenv("LD_PRELOAD"); /* Spares the workers. */
}

static bool must_fail(void)
{
    if (!countdown || atomic_fetch_sub(countdown, 1) != 1)
        return false;
    errno = ENOMEM;
    return true;
}

void *malloc(size_t size)
{
    return must_fail() ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    return must_fail() ? NULL : __libc_calloc(count, size);
}

void *realloc(void *memory, size_t size)
{
    return must_fail() ? NULL : __libc_realloc(memory, size);
}
