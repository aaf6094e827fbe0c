/* Pads: each axis is a few runs of the input's pixels, forwards, backwards or repeated. */
#include <string.h>

#include "cpu/warp.h"
#include "run/turns.h"

enum { TASK_BYTES = 256 << 10, LONG_RUN_BYTES = 1024, SHORT_RUN = 8 };

SF_INLINE void copy_each(sf_pixels to, sf_pixels from, int width, int height, size_t bytes) {
    for (int y = 0; y < height; y++, to.data += to.row, from.data += from.row)
        for (int x = 0; x < width; x++)
            memcpy(to.data + x * to.pixel, from.data + x * from.pixel, bytes);
}

static void copy_elements(sf_pixels to, sf_pixels from, int width, int height, size_t bytes) {
    switch (bytes) {
    case 1: copy_each(to, from, width, height, 1); break;
    case 2: copy_each(to, from, width, height, 2); break;
    case 3: copy_each(to, from, width, height, 3); break;
    case 4: copy_each(to, from, width, height, 4); break;
    case 8: copy_each(to, from, width, height, 8); break;
    default: copy_each(to, from, width, height, bytes);
    }
}

static void copy_rows(sf_pixels to, sf_pixels from, ptrdiff_t bytes, int height,
                      const sf_kernels *streaming) {
    for (int y = 0; y < height; y++, to.data += to.row, from.data += from.row) {
        if (streaming && bytes >= LONG_RUN_BYTES)
            streaming->stream(to.data, from.data, (size_t)bytes);
        else
            memcpy(to.data, from.data, (size_t)bytes);
    }
}

/* Each packed row repeats one pixel. It doubles what it has, and a fill then copies its first row.
 */
static void repeat_pixels(sf_pixels to, sf_pixels from, int width, int height,
                          const sf_kernels *streaming) {
    const ptrdiff_t bytes = width * to.pixel;
    const int distinct = from.row ? height : 1;
    copy_elements(to, from, SF_MIN(width, SHORT_RUN), distinct, (size_t)to.pixel);
    for (ptrdiff_t done = SHORT_RUN * to.pixel; done < bytes; done *= 2)
        copy_rows((sf_pixels){to.data + done, to.row}, to, SF_MIN(done, bytes - done), distinct,
                  NULL);
    copy_rows((sf_pixels){to.data + to.row, to.row}, (sf_pixels){to.data}, bytes, height - distinct,
              streaming);
}

void sf_copy_pixels(sf_pixels to, sf_pixels from, sf_pixel_block block,
                    const sf_kernels *streaming) {
    const ptrdiff_t pixel = (ptrdiff_t)block.channels * block.size;
    if (to.sample != block.size || from.sample != block.size)
        for (int c = 0; c < block.channels; c++, to.data += to.sample, from.data += from.sample)
            copy_elements(to, from, block.width, block.height, (size_t)block.size);
    else if (to.pixel == pixel && from.pixel == pixel)
        copy_rows(to, from, block.width * pixel, block.height, streaming);
    else if (to.pixel == pixel && !from.pixel)
        repeat_pixels(to, from, block.width, block.height, streaming);
    else
        copy_elements(to, from, block.width, block.height, (size_t)pixel);
}

/* Positions that read the indices first, first + step and so on. A `first` of -1 is the fill. */
typedef struct run {
    int first, step, count;
} run;

static run run_from(int at, int most, int length, sfumo_border border) {
    run found = {sf_border_index(at, length, border), 0, at < 0 ? -at : most};
    if (found.first == at && at >= 0)
        found = (run){at, 1, length - at};
    else if (border != SFUMO_BORDER_CONSTANT && border != SFUMO_BORDER_REPLICATE && length > 1) {
        bool goes_back = sf_border_index(at + 1, length, border) == found.first - 1;
        bool goes_on = sf_border_index(at + 1, length, border) == found.first + 1;
        found.step = goes_back ? -1 : 1;
        found.count = goes_on                                    ? length - found.first
                      : goes_back && border != SFUMO_BORDER_WRAP ? found.first + 1
                                                                 : 1;
    }
    found.count = SF_MIN(found.count, most);
    return found;
}

void sf_copy_bordered(sf_pixels to, const sf_bordered *from, sfumo_rect area,
                      const sf_kernels *streaming) {
    const sfumo_tensor *picture = from->picture;
    const int size = sf_size_of(picture->type);
    run down, across;
    for (int y = 0; y < area.height; y += down.count) {
        down = run_from((int)area.y + y, (int)area.height - y, sf_height(picture), from->border);
        for (int x = 0; x < area.width; x += across.count) {
            across = down.first < 0 ? (run){-1, 0, (int)area.width}
                                    : run_from((int)area.x + x, (int)area.width - x,
                                               sf_width(picture), from->border);
            sf_pixels source = across.first < 0 ? (sf_pixels){from->fill, .sample = size}
                                                : sf_pixels_at(picture, across.first, down.first);
            source.row *= down.step;
            source.pixel *= across.step;
            sf_copy_pixels(
                (sf_pixels){to.data + y * to.row + x * to.pixel, to.row, to.pixel, to.sample},
                source, (sf_pixel_block){across.count, down.count, sf_channels(picture), size},
                streaming);
        }
    }
}

typedef struct job {
    const sf_pad *pad;
    const sf_launch *launch;
    const sf_kernels *streaming;
    int64_t rows, bands; /* in a task, and those in each item */
    char fill[SF_MAX_CHANNELS * sizeof(double)];
} job;

static void pad_band(void *context, int64_t task, int worker) {
    job *job = context;
    const sf_launch *launch = job->launch;
    const sf_pad *pad = job->pad;
    if (sf_must_stop(launch, !worker, (double)task / (double)(job->bands * launch->items)))
        return;
    sfumo_tensor in = launch->input, out = launch->output;
    in.offset += task / job->bands * launch->input_steps[0];
    out.offset += task / job->bands * launch->output_steps[0];
    const int top = (int)(task % job->bands * job->rows);
    const int rows = (int)SF_MIN(job->rows, pad->canvas.height - top);
    const int split = (int)sf_clamp(pad->left, 0, pad->canvas.width);
    const sf_bordered from = {&in, pad->canvas.border, job->fill};
    /* The left margin comes last, when the long copies have brought its lines into the cache. */
    sf_copy_bordered(
        sf_pixels_at(&out, split, top), &from,
        (sfumo_rect){split - pad->left, top - pad->top, pad->canvas.width - split, rows},
        job->streaming);
    sf_copy_bordered(sf_pixels_at(&out, 0, top), &from,
                     (sfumo_rect){-pad->left, top - pad->top, split, rows}, job->streaming);
    if (job->streaming)
        job->streaming->end_streaming();
}

static sfumo_status prepare(const sf_cpu *cpu, sf_step *step, sf_heap *heap) {
    (void)cpu, (void)heap;
    step->takes_batches = true;
    return SFUMO_OK;
}

static void launch(const sf_cpu *cpu, const sf_step *step, const sf_launch *launch) {
    const sfumo_tensor *out = &launch->output;
    job job = {step->nodes->pad, launch,
               .rows = sf_ceil_div(TASK_BYTES, sf_packed_size(out) / sf_height(out))};
    job.bands = sf_ceil_div(sf_height(out), job.rows);
    if (sf_packed_size(out) * launch->items >= SF_STREAM_BYTES && sf_is_packed_from(out, 1))
        job.streaming = cpu->kernels;
    sf_store_fill(&job.pad->canvas, out->type, sf_channels(out), job.fill);
    sf_thread_pool_run(cpu->pool, job.bands * launch->items, pad_band, &job);
}

const sf_cpu_method sf_padding = {prepare, launch};
