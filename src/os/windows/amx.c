#include "os/amx.h"

#include "os/windows/win32.h"

/* Windows makes room for the tiles when a thread first uses them. */
bool sf_ask_for_tile_registers(void) {
    enum { TILE_SHAPES_AND_DATA = 3 << 17 };
    return (GetEnabledXStateFeatures() & TILE_SHAPES_AND_DATA) == TILE_SHAPES_AND_DATA;
}
