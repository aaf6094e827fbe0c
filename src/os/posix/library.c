#include "os/library.h"

#include <dlfcn.h>
#include <string.h>

bool sf_load_library(const char *const *files, const char *const *names, void *functions) {
    for (; *files; files++) {
        void *library = dlopen(*files, RTLD_NOW | RTLD_LOCAL), *address;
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
