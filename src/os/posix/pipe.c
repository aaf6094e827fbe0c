#include "os/pipe.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>

bool sf_widen_pipe(FILE *stream) {
    int room = fcntl(fileno(stream), F_GETPIPE_SZ);
    if (room > 0 && room < SF_PIPE_BYTES)
        fcntl(fileno(stream), F_SETPIPE_SZ, SF_PIPE_BYTES);
    return room > 0;
}

void *sf_fresh_pages(void *old, size_t size) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | (old ? MAP_FIXED : 0);
    void *pages = mmap(old, size, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (pages == MAP_FAILED)
        return NULL;
    madvise(pages, size, MADV_HUGEPAGE);
    return pages;
}

void sf_drop_pages(void *pages, size_t size) {
    if (pages)
        munmap(pages, size);
}

void sf_give_pages(FILE *stream, void *pages, size_t size) {
    if (fflush(stream))
        return;
    struct iovec left = {pages, size};
    for (ssize_t given; left.iov_len && (given = vmsplice(fileno(stream), &left, 1, 0)) > 0;)
        left = (struct iovec){(char *)left.iov_base + given, left.iov_len - (size_t)given};
    fwrite(left.iov_base, 1, left.iov_len, stream); /* works where that did not, or says why */
}
