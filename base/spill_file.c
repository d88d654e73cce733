#include "base/spill_file.h"

#include <endian.h>
#include <fcntl.h>
#include <openssl/evp.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/scoped.h"

enum {
    KEY_BYTES = 32,
    CIPHER_BLOCK_BYTES = 16,
    PIECE_BYTES = 64 << 10,
};

struct spill_file {
    atomic_size_t holder_count;
    const char *folder;
    int descriptor;
    size_t length;
    EVP_CIPHER_CTX *cipher; /* It has the only copy of the key, and wipes it when freed. */
};

static bool draw_key(struct spill_file *file, struct error *err)
{
    uint8_t key[KEY_BYTES];
    if (getentropy(key, sizeof key) != 0)
        return error_set_errno(err, "cannot draw a key");
    file->cipher = EVP_CIPHER_CTX_new();
    bool is_keyed =
        file->cipher && EVP_EncryptInit_ex(file->cipher, EVP_aes_256_ctr(), NULL, key, NULL);
    explicit_bzero(key, sizeof key);
    return is_keyed || error_set(err, ERROR_SYSTEM, "libcrypto could not set up AES");
}

static bool create(struct spill_file *file, struct error *err)
{
    const char *chosen = environment_value("TMPDIR");
    file->folder = chosen ? chosen : "/var/tmp";
    /* With O_EXCL, it can never be given a name. */
    file->descriptor = open(file->folder, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
    return file->descriptor >= 0 ||
           error_set_errno(err, "cannot make a temporary file in %s (TMPDIR)", file->folder);
}

struct spill_file *spill_file_new(struct error *err)
{
    struct spill_file *file = calloc(1, sizeof *file);
    if (!file) {
        error_out_of_memory(err);
        return NULL;
    }
    atomic_init(&file->holder_count, 1);
    if (create(file, err) && draw_key(file, err))
        return file;
    spill_file_let_go(file);
    return NULL;
}

struct spill_file *spill_file_hold(struct spill_file *file)
{
    file->holder_count++;
    return file;
}

void spill_file_let_go(struct spill_file *file)
{
    if (!file || --file->holder_count > 0)
        return;
    EVP_CIPHER_CTX_free(file->cipher);
    descriptor_close(&file->descriptor);
    free(file);
}

size_t spill_file_length(const struct spill_file *file)
{
    return file->length;
}

/* Encrypts and decrypts alike. The counter is the number of the block in the file. */
static bool apply_cipher(struct spill_file *file, size_t offset, const char *from, char *to,
                         size_t length, struct error *err)
{
    const uint64_t counter[2] = {0, htobe64(offset / CIPHER_BLOCK_BYTES)};
    uint8_t skipped[CIPHER_BLOCK_BYTES] = {0};
    int skipped_length = (int)(offset % CIPHER_BLOCK_BYTES);
    int done;
    if (!EVP_EncryptInit_ex(file->cipher, NULL, NULL, NULL, (const uint8_t *)counter) ||
        !EVP_EncryptUpdate(file->cipher, skipped, &done, skipped, skipped_length) ||
        !EVP_EncryptUpdate(file->cipher, (uint8_t *)to, &done, (const uint8_t *)from, (int)length))
        return error_set(err, ERROR_SYSTEM, "libcrypto could not apply AES");
    return true;
}

bool spill_file_append(struct spill_file *file, const char *bytes, size_t length, struct error *err)
{
    char piece[PIECE_BYTES];
    for (size_t done = 0; done < length;) {
        size_t piece_length = MIN(length - done, sizeof piece);
        if (!apply_cipher(file, file->length, bytes + done, piece, piece_length, err))
            return false;
        ssize_t written = pwrite(file->descriptor, piece, piece_length, (off_t)file->length);
        if (written < 0)
            return error_set_errno(err, "cannot write a temporary file in %s (TMPDIR)",
                                   file->folder);
        file->length += (size_t)written;
        done += (size_t)written;
    }
    return true;
}

bool spill_file_read(struct spill_file *file, size_t offset, char *bytes, size_t length,
                     struct error *err)
{
    for (size_t done = 0; done < length;) {
        char *piece = bytes + done;
        size_t piece_length = MIN(length - done, PIECE_BYTES);
        ssize_t got = pread(file->descriptor, piece, piece_length, (off_t)(offset + done));
        if (got < 0)
            return error_set_errno(err, "cannot read a temporary file in %s", file->folder);
        if (got == 0)
            return error_set(err, ERROR_SYSTEM, "a temporary file in %s was cut short",
                             file->folder);
        if (!apply_cipher(file, offset + done, piece, piece, (size_t)got, err))
            return false;
        done += (size_t)got;
    }
    return true;
}
