#include "os/library.h"

#include <dlfcn.h>
#include <string.h>

static bool load(int binding, const char *const *files, const char *const *names, void *functions) {
    for (; *files; files++) {
        void *library = dlopen(*files, binding | RTLD_LOCAL), *address;
        if (!library)
            continue;
        size_t found = 0;
        while (names[found] && (address = dlsym(library, names[found])))
            memcpy((char *)functions + sizeof address * found++, &address, sizeof address);
        if (!names[found])
            return true;
        dlclose(library);
    }
    return false;
}

bool sf_load_library(const char *const *files, const char *const *names, void *functions) {
    return load(RTLD_NOW, files, names, functions);
}

bool sf_load_library_lazily(const char *const *files, const char *const *names, void *functions) {
    return load(RTLD_LAZY, files, names, functions);
}
