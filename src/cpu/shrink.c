/* A resampling that shrinks so far that the input of one band would not fit a ring. It reads the
 * picture in pieces, and carries its sums from piece to piece in the order that defines them. */
#include "base/copy.h"
#include "cpu/block.h"
#include "cpu/resample.h"

enum { WIDEST_GAP = 64 }; /* of columns that no span reads, within a piece */

/* A walk along an axis, over the inputs that some of `spans` read. */
typedef struct walk {
    const sf_span *spans;
    int count, longest, gap;
    int done;      /* the spans that end before the piece */
    sf_span piece; /* starts zeroed */
} walk;

static int end_of(sf_span span) {
    return span.first + span.count;
}

static bool next_piece(walk *along) {
    int first = end_of(along->piece);
    while (along->done < along->count && end_of(along->spans[along->done]) <= first)
        along->done++;
    if (along->done == along->count)
        return false;
    int end = first = SF_MAX(first, along->spans[along->done].first);
    for (int i = along->done; i < along->count && along->spans[i].first <= end + along->gap &&
                              end - first < along->longest;
         i++)
        end = end_of(along->spans[i]);
    along->piece = (sf_span){first, SF_MIN(end - first, along->longest)};
    return true;
}

/* The part of span `i` that lies in the piece. Its count is not positive if there is none. */
static sf_span share_of(const walk *along, int i) {
    int first = SF_MAX(along->spans[i].first, along->piece.first);
    return (sf_span){first, SF_MIN(end_of(along->spans[i]), end_of(along->piece)) - first};
}

static void start_sums(sf_rows sums, int count) {
    for (int r = 0; r < SF_BAND; r++)
        for (float *sum = sf_row(sums, r), *end = sum + count; sum < end; sum++)
            *sum = -0.0f;
}

/* A piece as rows of packed pixels: in the picture if it has those, and otherwise in `given`. */
static sf_rows fetch(const sf_band *band, sf_span columns, sf_span rows) {
    sfumo_tensor piece = *band->picture;
    if (sf_is_packed_from(&piece, 1))
        return (sf_rows){sf_sample_at(&piece, columns.first, rows.first, 0), piece.strides[0]};
    piece.offset += rows.first * piece.strides[0] + columns.first * piece.strides[1];
    piece.shape[0] = rows.count;
    piece.shape[1] = columns.count;
    sfumo_tensor gathered = sf_packed(&piece);
    gathered.data = band->scratch + band->link->sources->given.offset;
    gathered.strides[0] = band->link->sources->given.stride;
    sf_copy_host(&piece, &gathered);
    return (sf_rows){gathered.data, gathered.strides[0]};
}

/* Fills the lines with the column pass over `columns`. */
static void sum_down(const sf_band *band, sf_span columns) {
    const sf_axis *axis = &band->link->node->resample.y;
    const int samples = columns.count * band->link->channels;
    start_sums(band->line, samples);
    for (walk down = {axis->spans + band->y, band->rows, SF_PIECE_HEIGHT}; next_piece(&down);) {
        sf_rows piece = fetch(band, columns, down.piece);
        const void *rows[SF_PIECE_HEIGHT];
        for (int n = 0; n < down.piece.count; n++)
            rows[n] = sf_row(piece, n);
        for (int r = down.done; r < band->rows; r++) {
            sf_span share = share_of(&down, r);
            if (share.count <= 0)
                break;
            const float *weights = axis->weights + (ptrdiff_t)(band->y + r) * axis->taps;
            band->kernels->resample->down_onto(sf_row(band->line, r), band->link->ring_type,
                                               rows + (share.first - down.piece.first),
                                               weights + (share.first - down.spans[r].first),
                                               share.count, samples);
        }
    }
}

void sf_shrink(const sf_band *band) {
    const int channels = band->link->channels;
    const ptrdiff_t pixel = channels * (ptrdiff_t)sizeof(float);
    sf_axis axis;
    for (block block = {0}; next_part(band, &block, &axis);) {
        start_sums(block.results, block.count);
        walk across = {axis.spans, block.count / channels, SF_PIECE_WIDTH, WIDEST_GAP};
        while (next_piece(&across)) {
            sum_down(band, across.piece);
            for (int x = across.done; x < across.count; x++) {
                sf_span share = share_of(&across, x);
                if (share.count <= 0)
                    break;
                const float *weights = axis.weights + (ptrdiff_t)x * axis.taps;
                band->kernels->resample->across_onto(
                    (sf_rows){block.results.data + x * pixel, block.results.stride},
                    (sf_rows){band->line.data + (share.first - across.piece.first) * pixel,
                              band->line.stride},
                    weights + (share.first - axis.spans[x].first), share.count, channels);
            }
        }
        for (int r = 0; r < band->rows; r++)
            emit(band, &block, r);
    }
}
