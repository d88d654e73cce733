#include "base/log_queue.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"

enum {
    PAGE_BYTES = 512 << 10,
    FLUSH_SECONDS = 1,
};

/* One is filled while the other is written. */
struct page {
    size_t length;
    char text[PAGE_BYTES];
};

static bool has_thread;
static _Thread_local bool is_writer; /* Its own line must not be dropped. */
static atomic_uint_least64_t dropped_lines;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static struct page pages[2];
static unsigned filling;

static bool write_line(const char *line, size_t length)
{
    while (length > 0) {
        ssize_t written = write(STDERR_FILENO, line, length);
        if (written >= 0) {
            line += written;
            length -= (size_t)written;
        } else if (errno == EAGAIN) {
            (void)poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            dropped_lines++;
            return false;
        }
    }
    return true;
}

/* Line by line, so that what a worker's libraries print falls between two. */
static bool write_page(const struct page *page)
{
    bool written = true;
    for (const char *line = page->text, *end = line + page->length; line < end;) {
        const char *next = (const char *)rawmemchr(line, '\n') + 1;
        written = write_line(line, (size_t)(next - line));
        line = next;
    }
    return written;
}

static _Noreturn void *write_pages(void *unused)
{
    (void)unused;
    is_writer = true;
    for (uint64_t reported = 0;;) {
        pthread_mutex_lock(&lock);
        pages[!filling].length = 0;
        pthread_cond_broadcast(&changed);
        while (pages[filling].length == 0)
            pthread_cond_wait(&changed, &lock);
        const struct page *page = &pages[filling];
        filling = !filling;
        pthread_mutex_unlock(&lock);

        bool is_read = write_page(page);
        uint64_t dropped = dropped_lines;
        if (is_read && dropped > reported) {
            log_warning("%" PRIu64 " lines were dropped, because standard error did not take them",
                        dropped - reported);
            reported = dropped;
        }
    }
}

bool log_queue_start(struct error *err)
{
    struct stat status;
    if (fstat(STDERR_FILENO, &status) == 0 && S_ISREG(status.st_mode))
        return true;
    pthread_t thread;
    errno = pthread_create(&thread, NULL, write_pages, NULL);
    if (errno != 0)
        return error_set_errno(err, "cannot start the log's thread");
    pthread_detach(thread);
    has_thread = true;
    return atexit(log_queue_flush) == 0 || error_out_of_memory(err);
}

void log_queue_add(const char *line, size_t length)
{
    if (!has_thread || is_writer) {
        (void)write_line(line, length);
        return;
    }
    pthread_mutex_lock(&lock);
    struct page *page = &pages[filling];
    if (length <= PAGE_BYTES - page->length) {
        memcpy(page->text + page->length, line, length);
        page->length += length;
        pthread_cond_broadcast(&changed);
    } else {
        dropped_lines++;
    }
    pthread_mutex_unlock(&lock);
}

void log_queue_flush(void)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += FLUSH_SECONDS;
    pthread_mutex_lock(&lock);
    for (int status = 0; status == 0 && pages[0].length + pages[1].length > 0;)
        status = pthread_cond_clockwait(&changed, &lock, CLOCK_MONOTONIC, &deadline);
    pthread_mutex_unlock(&lock);
}

uint64_t log_queue_dropped_lines(void)
{
    return dropped_lines;
}
