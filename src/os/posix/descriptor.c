#include "os/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

int sf_descriptor_of(FILE *stream) {
    return fileno(stream);
}

bool sf_is_blank_and_seekable(int descriptor) {
    return (fcntl(descriptor, F_GETFL) & (O_ACCMODE | O_APPEND)) == O_RDWR &&
           !lseek(descriptor, 0, SEEK_END);
}

int sf_open_memory_file(void) {
    return memfd_create("sfumo", MFD_CLOEXEC);
}

void sf_close_descriptor(int descriptor) {
    close(descriptor);
}

int64_t sf_read_descriptor(int descriptor, uint64_t offset, void *out, size_t size) {
    size_t done = 0;
    for (ssize_t part = 1; done < size && part; done += (size_t)part)
        if ((part = pread(descriptor, (char *)out + done, size - done, (off_t)(offset + done))) < 0)
            return -1;
    return (int64_t)done;
}

int sf_write_descriptor(int descriptor, uint64_t offset, const void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t part =
            pwrite(descriptor, (const char *)data + done, size - done, (off_t)(offset + done));
        if (part < 0)
            return errno;
        done += (size_t)part;
    }
    return 0;
}
