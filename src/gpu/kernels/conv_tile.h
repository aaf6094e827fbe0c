/* A tile is the TILE_WIDTH x TILE_HEIGHT positions that are summed together, and its patch is the
 * input that they read. A POINTWISE layer reads just its own positions, so its kernel takes them as
 * one list, and its tile can have any shape. */
#define GROUPS (SUMS / OUTPUTS)
#define PATCH_WIDTH SPAN_X(TILE_WIDTH)
#define PATCH_PIXELS (PATCH_WIDTH * SPAN_Y(TILE_HEIGHT))

typedef struct place {
    int n, y, x;
} place;

/* `down` counts the rows of tiles of one image after another. */
INLINE place corner_of(const sf_gpu_layer *layer, uint across, uint down) {
    uint rows = CEIL_DIV(layer->count[Y], TILE_HEIGHT);
    place at = {(int)(down / rows), (int)(down % rows * TILE_HEIGHT), (int)(across * TILE_WIDTH)};
    return at;
}

/* Position `index` of a tile, counted along its rows. */
INLINE place place_in(place corner, uint index) {
    corner.y += (int)(index / TILE_WIDTH), corner.x += (int)(index % TILE_WIDTH);
    return corner;
}
