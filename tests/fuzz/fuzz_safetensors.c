/* Any file: its header is refused, or every tensor in it can be read. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/scoped.h"
#include "runtime/model/checkpoint/foreign_files.h"
#include "runtime/model/checkpoint/safetensors.h"

static void read_whole(const struct tensor *tensor)
{
    struct error err;
    SCOPED_MEMORY float *values = malloc(tensor->bytes * sizeof *values + 1);
    struct byte_runs every_other_byte = {.length = 1, .stride = 2, .count = tensor->bytes / 2};
    if (!values || !tensor_read(tensor, every_other_byte, values, &err))
        abort();
    if (tensor->element != ELEMENT_NONE && tensor->element != ELEMENT_E4M3 &&
        tensor->elements > 0 && !tensor_read_floats(tensor, 0, tensor->elements, values, &err))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED_DESCRIPTOR file = memfd_create("weights", MFD_CLOEXEC);
    if (file < 0 || write(file, data, size) != (ssize_t)size)
        abort();

    struct error err;
    struct tensor_list tensors = {0};
    if (refuse_foreign_contents(file, &err) &&
        safetensors_read_header(file, size, &tensors, &err)) {
        for (size_t i = 0; i < tensors.count; i++)
            read_whole(&tensors.items[i]);
    }
    tensor_list_release(&tensors);
    return 0;
}
