#include <sys/mman.h>

#include "os/windows/win32.h"

static DWORD protection_for(int access) {
    return access & PROT_WRITE ? PAGE_READWRITE : access ? PAGE_READONLY : PAGE_NOACCESS;
}

void *mmap(void *place, size_t size, int access, int flags, int file, long offset) {
    (void)flags, (void)file, (void)offset;
    return VirtualAlloc(place, size, MEM_RESERVE | MEM_COMMIT, protection_for(access));
}

int mprotect(void *pages, size_t size, int access) {
    return !VirtualProtect(pages, size, protection_for(access), &(DWORD){0});
}

int munmap(void *pages, size_t size) {
    (void)size;
    return !VirtualFree(pages, 0, MEM_RELEASE);
}
