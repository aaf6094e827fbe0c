/* From the tensors that a checkpoint stores to packed arrays, by name. */
#include <stdlib.h>

#include "models/checkpoints/checkpoint.h"

typedef sfumo_status reader(const sf_bytes *file, sf_checkpoint *checkpoint);

/* safetensors starts with a length, which may look like either of the other two. */
static reader *reader_for(const sf_bytes *file) {
    enum { PICKLE = 0x80 };
    if (file->size > 8 && !memcmp(file->data + 4, "\0\0\0\0{", 5))
        return sf_read_safetensors;
    if (file->size > 4 && !memcmp(file->data, "PK\3\4", 4))
        return sf_read_torch_zip;
    return *file->data == PICKLE ? sf_read_torch_legacy : NULL;
}

bool sf_is_state_dict(const sf_bytes *file) {
    return reader_for(file);
}

sfumo_status sf_add_stored_tensor(sf_checkpoint *checkpoint, sf_stored_tensor tensor) {
    double numbers = 1;
    for (int axis = 0; axis < tensor.rank; axis++)
        numbers *= (double)tensor.shape[axis];
    if ((checkpoint->numbers += numbers) > SF_MAX_PARAMETER_NUMBERS)
        return SF_FAIL(SFUMO_BAD_DATA, "its tensors have more than 2^28 numbers in all");
    if (checkpoint->count == SF_MAX_PARAMETERS)
        return SF_FAIL(SFUMO_BAD_DATA, "it has more than %d tensors", SF_MAX_PARAMETERS);
    size_t length = strlen(tensor.name);
    if (length > SF_LONGEST_NAME)
        return SF_FAIL(SFUMO_BAD_DATA, "a tensor's name has more than %d bytes", SF_LONGEST_NAME);
    sf_stored_tensor *tensors =
        sf_heap_grow(&checkpoint->heap, checkpoint->tensors, checkpoint->count, sizeof tensor);
    if (!tensors || !(tensor.name = sf_heap_copy(&checkpoint->heap, tensor.name, length + 1)))
        return SF_OUT_OF_MEMORY();
    checkpoint->tensors = tensors;
    tensors[checkpoint->count++] = tensor;
    return SFUMO_OK;
}

/* Copies the longest runs that lie in order. */
static sfumo_status unpack(const sf_stored_tensor *tensor, sf_heap *heap, const sf_array **result) {
    sf_array *array;
    SF_TRY(sf_new_array(heap, tensor->rank, tensor->shape, tensor->type, &array));
    int64_t size = sf_traits_of(tensor->type)->size, run = 1;
    int outer = tensor->rank;
    while (outer && (tensor->shape[outer - 1] == 1 || tensor->strides[outer - 1] == run))
        run *= tensor->shape[--outer];
    for (int64_t first = 0; first < array->count; first += run) {
        int64_t offset = 0, rest = first / run;
        for (int axis = outer; axis--; rest /= tensor->shape[axis])
            offset += rest % tensor->shape[axis] * tensor->strides[axis];
        SF_TRY(sf_fill_array(array, first, run, tensor->data + offset * size, (size_t)size));
    }
    sf_seal_array(array);
    *result = array;
    return SFUMO_OK;
}

static void drop_prefix(sf_checkpoint *checkpoint, const char *prefix) {
    size_t length = strlen(prefix);
    for (int i = 0; i < checkpoint->count; i++)
        if (strncmp(checkpoint->tensors[i].name, prefix, length) != 0)
            return;
    for (int i = 0; i < checkpoint->count; i++)
        checkpoint->tensors[i].name += length;
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const sf_parameter *)a)->name, ((const sf_parameter *)b)->name);
}

static sfumo_status list_parameters(sf_checkpoint *checkpoint, sf_heap *heap, sf_state_dict *dict) {
    /* What DataParallel, torch.compile and some trainers put before every name. */
    static const char *const prefixes[] = {"module.", "_orig_mod.", "netG."};
    for (int i = 0; i < SF_COUNT(prefixes); i++)
        drop_prefix(checkpoint, prefixes[i]);
    sf_parameter *all = sf_heap_new(heap, (size_t)checkpoint->count, sizeof *all);
    if (!all)
        return SF_OUT_OF_MEMORY();
    for (int i = 0; i < checkpoint->count; i++) {
        const sf_stored_tensor *tensor = &checkpoint->tensors[i];
        if (!(all[i].name = sf_heap_copy(heap, tensor->name, strlen(tensor->name) + 1)))
            return SF_OUT_OF_MEMORY();
        if (tensor->type)
            SF_TRY(unpack(tensor, heap, &all[i].array));
    }
    qsort(all, (size_t)checkpoint->count, sizeof *all, by_name);
    for (int i = 1; i < checkpoint->count; i++)
        if (!by_name(&all[i - 1], &all[i]))
            return SF_FAIL(SFUMO_BAD_DATA, "it has two tensors named '%s'", all[i].name);
    *dict = (sf_state_dict){all, checkpoint->count};
    return SFUMO_OK;
}

sfumo_status sf_read_state_dict(const sf_bytes *file, sf_heap *heap, sf_state_dict *dict) {
    reader *read = reader_for(file);
    if (!read)
        return SF_FAIL(SFUMO_BAD_DATA,
                       "is neither PyTorch's format nor safetensors: a download may "
                       "have saved a web page or a Git LFS pointer instead");
    sf_checkpoint checkpoint = {0};
    sfumo_status status = read(file, &checkpoint);
    if (!status)
        status = list_parameters(&checkpoint, heap, dict);
    sf_heap_free(&checkpoint.heap);
    return status;
}

const sf_parameter *sf_find_parameter(const sf_state_dict *dict, const char *name) {
    return bsearch(&(sf_parameter){name}, dict->parameters, (size_t)dict->count,
                   sizeof(sf_parameter), by_name);
}
