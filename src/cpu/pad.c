/* Pads: each row is a few runs of the input's pixels, forwards, backwards or repeated. */
#include <string.h>

#include "cpu/warp.h"
#include "run/turns.h"

enum { TASK_BYTES = 256 << 10, LONG_RUN_BYTES = 1024, SHORT_RUN = 32 };

SF_INLINE void copy_each(sf_pixels to, sf_pixels from, int count, size_t bytes) {
    for (int i = 0; i < count; i++)
        memcpy(to.data + i * to.pixel, from.data + i * from.pixel, bytes);
}

static void copy_elements(sf_pixels to, sf_pixels from, int count, size_t bytes) {
    switch (bytes) {
    case 1: copy_each(to, from, count, 1); break;
    case 2: copy_each(to, from, count, 2); break;
    case 3: copy_each(to, from, count, 3); break;
    case 4: copy_each(to, from, count, 4); break;
    case 8: copy_each(to, from, count, 8); break;
    default: copy_each(to, from, count, bytes);
    }
}

void sf_copy_pixels(sf_pixels to, sf_pixels from, int count, int channels, int size) {
    const ptrdiff_t pixel = (ptrdiff_t)channels * size, bytes = count * pixel;
    if (to.sample != size || from.sample != size) {
        for (int c = 0; c < channels; c++, to.data += to.sample, from.data += from.sample)
            copy_elements(to, from, count, (size_t)size);
    } else if (to.pixel == pixel && from.pixel == pixel) {
        memcpy(to.data, from.data, (size_t)bytes);
    } else if (to.pixel == pixel && !from.pixel &&
               !memcmp(from.data, from.data + 1, (size_t)pixel - 1)) {
        memset(to.data, *from.data, (size_t)bytes);
    } else if (to.pixel == pixel && !from.pixel && count > SHORT_RUN) {
        copy_elements(to, from, SHORT_RUN, (size_t)pixel);
        for (ptrdiff_t done = SHORT_RUN * pixel; done < bytes; done *= 2)
            memcpy(to.data + done, to.data, (size_t)SF_MIN(done, bytes - done));
    } else {
        copy_elements(to, from, count, (size_t)pixel);
    }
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

void sf_copy_bordered(sf_pixels to, const sf_bordered *from, int x, int y, int count,
                      const sf_kernels *streaming) {
    const sfumo_tensor *picture = from->picture;
    const int channels = sf_channels(picture), size = sf_size_of(picture->type);
    const ptrdiff_t pixel = (ptrdiff_t)channels * size;
    y = sf_border_index(y, sf_height(picture), from->border);
    for (run run; count; x += run.count, count -= run.count, to.data += run.count * to.pixel) {
        run = y < 0 ? (struct run){-1, 0, count}
                    : run_from(x, count, sf_width(picture), from->border);
        sf_pixels source =
            run.first < 0 ? (sf_pixels){from->fill, 0, size} : sf_pixels_at(picture, run.first, y);
        source.pixel *= run.step;
        if (streaming && source.pixel == pixel && source.sample == size &&
            run.count * pixel >= LONG_RUN_BYTES)
            streaming->stream(to.data, source.data, (size_t)(run.count * pixel));
        else
            sf_copy_pixels(to, source, run.count, channels, size);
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
    for (int y = top; y < SF_MIN(top + job->rows, pad->canvas.height); y++)
        sf_copy_bordered(sf_pixels_at(&out, 0, y),
                         &(sf_bordered){&in, pad->canvas.border, job->fill}, -pad->left,
                         y - pad->top, pad->canvas.width, job->streaming);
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
