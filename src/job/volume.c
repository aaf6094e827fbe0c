#include "job/volume.h"

#include <stdlib.h>

#include "base/copy.h"
#include "ir/levels.h"

static sfumo_tensor plane_of(const sfumo_tensor *stack, int page) {
    sf_stack planes = sf_unstack(stack, SFUMO_NHWC);
    return sf_item_at(&planes, page);
}

/* Copies the reader's page into the stack, which gets its shape and meaning from the first. */
static sfumo_status add_plane(const sf_reader *reader, sfumo_tensor *stack, sf_meaning *meaning) {
    const sfumo_tensor *pixels = &reader->image.pixels;
    sf_meaning own = sf_meaning_of(&reader->image);
    if (reader->mixes_axes)
        return SF_FAIL(SFUMO_BAD_DATA,
                       "its pages run through more than one of depth, channels and time, so they "
                       "are not one stack: split it, or save a stack of it as .npy");
    if (!reader->page) {
        *meaning = own;
        *stack = sf_restack(&(sf_stack){*pixels}, reader->sequence.page_count, SFUMO_NHWC);
        stack->data = NULL;
        SF_TRY(sf_allocate_host(stack));
    }
    sfumo_tensor plane = plane_of(stack, reader->page);
    if (!sf_same_shape(pixels, &plane))
        return SF_FAIL(SFUMO_BAD_DATA, "page %d is %s and the first %s, so they are no stack",
                       reader->page + 1, sf_describe(pixels).text, sf_describe(&plane).text);
    own.all_opaque = meaning->all_opaque &= own.all_opaque;
    if (!sf_same_meaning(&own, meaning))
        return SF_FAIL(
            SFUMO_BAD_DATA,
            "page %d has another alpha or no-data value than the first, so they are no stack",
            reader->page + 1);
    sf_copy_host(pixels, &plane);
    return SFUMO_OK;
}

static sfumo_status read_plane(sf_reader *reader, int page, sfumo_tensor *stack,
                               sf_meaning *meaning) {
    SF_TRY(sf_go_to_page(reader, page));
    SF_TRY(sf_read_page(reader));
    return add_plane(reader, stack, meaning);
}

static sfumo_status read_planes(sf_job *job, sf_further_inputs *further, sf_page_stack *volume,
                                int page, sf_usage *usage) {
    sf_image *image = &job->reader.image;
    sf_usage of_page = {0};
    sfumo_status status = read_plane(&job->reader, page, volume->stacks, &usage->meaning);
    if (status)
        return SF_BLAME(status, "%s", sf_input_name(job->input));
    SF_TRY(sf_read_further(further, image, page, job->inputs, &of_page));
    for (int i = 1; i <= further->count; i++) {
        const sf_reader *reader = &further->files[i - 1].reader;
        if (reader->sequence.page_count <= 1)
            usage->further[i] = of_page.further[i];
        else if ((status = add_plane(reader, &volume->stacks[i], &usage->further[i])))
            return SF_BLAME(status, "%s", sf_input_name(job->with[i - 1].path));
    }
    free(image->pixels.data);
    image->pixels = plane_of(volume->stacks, page);
    sf_swap_page(volume, page, &job->reader);
    return SFUMO_OK;
}

sfumo_status sf_read_volume(sf_job *job, sf_further_inputs *further, sf_page_stack *volume,
                            sf_usage *usage) {
    if (!(volume->pages = calloc((size_t)sf_job_pages(job), sizeof *volume->pages)))
        return SF_OUT_OF_MEMORY();
    volume->count = sf_job_pages(job);
    for (int page = 0; page < volume->count; page++)
        SF_TRY(read_planes(job, further, volume, page, usage));
    for (int i = 0; i <= further->count; i++)
        job->inputs[i] = volume->stacks[i].data ? volume->stacks[i] : job->inputs[i];
    usage->from_picture = true;
    usage->batch = SFUMO_NHWC;
    sfumo_tensor all_rows = volume->pages->pixels;
    all_rows.shape[0] *= volume->count;
    sf_study_input(job->graph, &all_rows, usage);
    return SFUMO_OK;
}

void sf_swap_page(sf_page_stack *volume, int page, sf_reader *reader) {
    sf_image other = reader->image;
    reader->image = volume->pages[page];
    reader->page = page;
    volume->pages[page] = other;
}

static bool is_filling(const sfumo_tensor *table, int64_t row) {
    const char *bytes = sf_origin(table) + row * table->strides[0];
    return *bytes == (char)0xff && !memcmp(bytes, bytes + 1, (size_t)table->strides[0] - 1);
}

sfumo_tensor sf_page_of_result(const sfumo_plan *plan, const sfumo_tensor *results, int output,
                               int page) {
    if (!plan->program.outputs[output].value->is_batched)
        return results[output];
    sfumo_tensor part = plane_of(&results[output], page);
    bool is_counted = !output && sf_has_counted_rows(plan->graph, plan->graph->latest);
    while (is_counted && part.shape[0] && is_filling(&part, part.shape[0] - 1))
        part.shape[0]--;
    return part;
}

void sf_free_volume(sf_page_stack *volume) {
    for (int i = 0; i < volume->count; i++)
        sf_free_metadata(&volume->pages[i].metadata);
    for (int i = 0; i < SF_MAX_PORTS; i++)
        free(volume->stacks[i].data);
    free(volume->pages);
}
