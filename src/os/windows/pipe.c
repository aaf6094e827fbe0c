/* A pipe keeps the size that its maker gave it, and always copies. */
#include "os/pipe.h"

#include "os/pages.h"
#include "os/windows/win32.h"

bool sf_widen_pipe(FILE *stream) {
    return GetFileType(sf_handle_of(stream)) == FILE_TYPE_PIPE;
}

void *sf_fresh_pages(void *old, size_t size) {
    return old ? old : sf_allocate_pages(size);
}

void sf_drop_pages(void *pages, size_t size) {
    (void)size;
    sf_free_pages(pages);
}

void sf_give_pages(FILE *stream, void *pages, size_t size) {
    fwrite(pages, 1, size, stream);
}
