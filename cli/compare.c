/* --compare: a run of one picture, and then a page that shows it before and after. The second
 * picture is read back from the output, so that it shows what the encoder did too. */
#include <errno.h>
#include <math.h>

#include "base/thread_pool.h"
#include "compare_page.h"
#include "ir/levels.h"
#include "ir/lowering.h"
#include "targets.h"

#define REFUSE(...) SF_FAIL(SFUMO_BAD_ARGUMENT, __VA_ARGS__)

/* Of each picture. Browsers take no longer sides, and no addresses beyond 512 MiB. */
enum { MOST_PIXELS = 1 << 26, LONGEST_SIDE = 65535 };

typedef struct comparison {
    const command *command;
    targets targets;
    sf_format_info png; /* of 8 bits */
    sf_image planned;   /* the result, without pixels */
    bool keeps_levels;  /* its samples are on the input's scale */
    compare_page page;
} comparison;

static sfumo_status check_job(comparison *self) {
    command probe = *self->command; /* the run itself will warn, and may resume */
    probe.quiet = true;
    probe.resume = false;
    if (!has_extension(probe.compare, ".html") && !has_extension(probe.compare, ".htm"))
        return REFUSE("--compare writes a page, so %s must end in .html", probe.compare);
    if (yields_table(probe.graph))
        return REFUSE("--compare shows pictures, and the result is a table: leave it out");
    if (probe.input_count > 1 || is_folder(*probe.inputs) || probe.files.batch ||
        probe.graph->has_depth)
        return REFUSE("--compare takes one picture, and not a folder, several or a stack");
    if (*probe.raw)
        return REFUSE("--compare takes a picture, and not video: save one frame, and give that");
    if (is_stream(*probe.inputs) || (probe.output && is_stream(probe.output)))
        return REFUSE("--compare reads the input and the output again, so both must be files");
    return find_targets(&probe, &self->targets);
}

/* What a browser gets has the colours, and no other metadata. */
static sf_image bare(const sf_image *image) {
    return (sf_image){image->pixels,
                      {image->metadata.colour, .band_count = image->metadata.band_count},
                      image->meaning,
                      image->is_picture};
}

static sfumo_status check_shown(const comparison *self, const char *what, const sf_image *image) {
    const sfumo_tensor *pixels = &image->pixels;
    if (sf_check_format(&self->png, image, &(sf_loss){0}))
        return REFUSE("--compare cannot show the %s, %s, which has no look in a browser", what,
                      sf_describe(pixels).text);
    if (sf_width(pixels) * (int64_t)sf_height(pixels) > MOST_PIXELS ||
        SF_MAX(sf_width(pixels), sf_height(pixels)) > LONGEST_SIDE)
        return REFUSE("--compare shows up to %d pixels and %d a side, and the %s is %s: compare a "
                      "part, as in sfumo run 'crop --width 1000 --height 1000 | upscale'",
                      MOST_PIXELS, LONGEST_SIDE, what, sf_describe(pixels).text);
    return SFUMO_OK;
}

/* Whether floats have a white shows only once they are computed: too late to refuse. */
static void choose_levels(const comparison *self, sf_image *image, const char *name) {
    sf_meaning *meaning = &image->meaning;
    if (!sf_is_float(image->pixels.type) || sf_has_levels(meaning))
        return;
    const int channels = sf_channels(&image->pixels);
    const sfumo_tensor colours = sf_some_channels(image->pixels, 0, channels - !(channels % 2));
    const sf_range range = sf_find_range(&colours);
    meaning->black = 0;
    if (sf_white_of_range(range, &meaning->white))
        return;
    meaning->black = range.lowest, meaning->white = range.highest;
    warn(self->command, "%s does not say what is white, so the page shows it from %g to %g", name,
         range.lowest + 0.0 /* never -0 */, range.highest);
}

/* sf_write_image() would refuse NaN, which here shows as black. */
static sfumo_status encode(const comparison *self, sf_image *image, shown_picture *shown) {
    sf_encoding encoding = {.threads = sf_threads_for(self->command->device_options.threads)};
    shown->width = sf_width(&image->pixels);
    shown->height = sf_height(&image->pixels);
    choose_levels(self, image, shown->name);
    if (!(shown->png = tmpfile()))
        return sf_fail_system("create a temporary file", errno);
    sf_writer writer;
    sfumo_status status =
        sf_writer_open(&writer, shown->png, &self->png, &(sf_sequence){1}, &encoding);
    if (!status && !(status = sf_start_page(&writer, image)))
        status = sf_write_rows(&writer, &image->pixels);
    SF_TRY(sf_writer_close(&writer, status));
    return fflush(shown->png) || ferror(shown->png)
               ? sf_fail_system("write a temporary file", errno)
               : SFUMO_OK;
}

/* Tells what the stages will make of the picture, and where in it that lies. */
static sfumo_status foresee(comparison *self, const sf_image *image, sf_placement *placement) {
    const command *command = self->command;
    loaded_inputs inputs = {0};
    sf_lowering *lowering;
    sfumo_status status =
        command->with.count ? load_inputs(command, *command->inputs, &inputs) : SFUMO_OK;
    inputs.tensors[0] = image->pixels;
    inputs.usage.meaning = sf_meaning_of(image);
    inputs.usage.from_picture = inputs.usage.between_pictures = image->is_picture;
    sf_study_input(command->graph, &image->pixels, &inputs.usage);
    if (!status &&
        !(status = sf_share_lowering(command->graph, inputs.tensors, &inputs.usage, &lowering))) {
        const sf_result *result = lowering->program.outputs;
        self->planned = (sf_image){result->value->tensor, .meaning = result->meaning};
        self->keeps_levels = result->tones.gain == 1 && result->tones.origin == 0;
        *placement = result->placement;
        sf_release_lowering(lowering);
    }
    free_inputs(&inputs);
    return status;
}

/* Keeps just the part under the result, so that the page does not show what was cropped away. A
 * picture that was turned or flipped lines up with nothing, and is only fitted into the frame. */
static void line_up(const sf_placement *placement, const sfumo_tensor *result, sfumo_tensor *before,
                    double box[2][2]) {
    const bool is_placed = !placement->lost && !placement->turned;
    for (int axis = 0; axis < 2 && is_placed; axis++) {
        const double start = placement->origin[axis], length = (double)before->shape[axis],
                     span = placement->step[axis] * (double)result->shape[axis];
        const double low = fmin(fmax(floor(fmin(start, start + span) + 1e-6), 0), length - 1),
                     high = fmax(fmin(ceil(fmax(start, start + span) - 1e-6), length), low + 1);
        before->offset += (int64_t)low * before->strides[axis];
        before->shape[axis] = (int64_t)(high - low);
        box[axis][0] = (low - start) / span;
        box[axis][1] = (high - low) / span;
    }
    if (is_placed && placement->step[0] > 0 && placement->step[1] > 0)
        return;
    const double down = (double)before->shape[0] / (double)result->shape[0],
                 across = (double)before->shape[1] / (double)result->shape[1];
    for (int axis = 0; axis < 2; axis++) {
        box[axis][1] = (axis ? across : down) / fmax(down, across);
        box[axis][0] = (1 - box[axis][1]) / 2;
    }
}

static sfumo_status check_output(const comparison *self, const sf_reader *input) {
    const char *path = self->targets.list->path;
    const sf_format_info *format;
    sf_sequence sequence = input->sequence;
    sequence.page_count = self->command->files.page ? 1 : sequence.page_count;
    SF_TRY(sf_format_for(path, &format));
    if (!sf_holds_sequence(format, &sequence) ||
        (!self->targets.in_folders && sf_has_page_number(path)))
        return REFUSE("--compare needs one output: pick a page with --page N, and write it to a "
                      "name without %%d");
    return check_shown(self, "result", &self->planned);
}

static sfumo_status take_before(comparison *self, sf_reader *reader) {
    const int page = SF_MAX(self->command->files.page, 1), count = reader->sequence.page_count;
    if (page > count)
        return SF_FAIL(SFUMO_BAD_DATA, "it has no page %d, but only %d", page, count);
    self->page.page = page;
    self->page.page_count = count;
    SF_TRY(sf_go_to_page(reader, page - 1));
    const bool needs_samples = sf_hides_white(reader->image.pixels.type);
    SF_TRY(needs_samples ? sf_read_page(reader) : SFUMO_OK);
    sf_placement placement;
    SF_TRY(foresee(self, &reader->image, &placement));
    SF_TRY(check_output(self, reader));
    sf_image before = bare(&reader->image);
    if (before.pixels.rank >= 2)
        line_up(&placement, &self->planned.pixels, &before.pixels, self->page.box);
    SF_TRY(check_shown(self, "input", &before));
    SF_TRY(needs_samples ? SFUMO_OK : sf_read_page(reader));
    before.pixels.data = reader->image.pixels.data;
    SF_TRY(encode(self, &before, &self->page.before));
    sf_meaning *result = &self->planned.meaning; /* whose floats may overshoot their white */
    if (sf_is_float(before.pixels.type) && self->keeps_levels && !sf_has_levels(result))
        result->black = before.meaning.black, result->white = before.meaning.white;
    return SFUMO_OK;
}

/* A format that keeps any values does not say which are black and white. */
static sfumo_status take_after(comparison *self, sf_reader *reader) {
    SF_TRY(sf_go_to_page(reader, 0));
    SF_TRY(sf_read_page(reader));
    sf_image after = bare(&reader->image);
    if (after.pixels.type > SFUMO_U16)
        after.meaning = self->planned.meaning;
    SF_TRY(check_shown(self, "result", &after));
    return encode(self, &after, &self->page.after);
}

static sfumo_status take(comparison *self, const char *path,
                         sfumo_status (*take_picture)(comparison *self, sf_reader *reader)) {
    const sf_reading reading = {SF_KEEP_NONE, self->command->files.lenient, .wants_srgb = true};
    sf_reader reader = {0};
    FILE *stream;
    sfumo_status status = sf_input_open(path, &stream);
    if (status)
        return SF_BLAME(status, "%s", path);
    status = sf_reader_open(&reader, stream, &reading);
    if (status && !reader.format)
        status =
            REFUSE("%s. --compare takes a picture, and not video or an archive", sfumo_error());
    status = status ? status : take_picture(self, &reader);
    sf_reader_close(&reader);
    sf_input_close(stream);
    return status ? SF_BLAME(status, "%s", path) : SFUMO_OK;
}

/* The input is taken first, as the run may replace it. */
static sfumo_status prepare(comparison *self) {
    const sf_format_info *png;
    SF_TRY(sf_format_for("-.png", &png));
    self->png = *png;
    self->png.holds = SF_HOLDS_8_BITS;
    SF_TRY(check_job(self));
    self->page.before.name = sf_base_name(self->targets.list->input);
    self->page.after.name = sf_base_name(self->targets.list->path);
    return take(self, self->targets.list->input, take_before);
}

static sfumo_status finish(comparison *self) {
    const char *path = self->command->compare;
    SF_TRY(take(self, self->targets.list->path, take_after));
    sf_output output;
    sfumo_status status = sf_output_open(&output, path);
    if (!status)
        status = sf_output_close(&output, write_compare_page(output.stream, &self->page));
    return status ? SF_BLAME(status, "%s", path) : SFUMO_OK;
}

int run_and_compare(const command *command) {
    comparison self = {command};
    sfumo_status status = prepare(&self);
    int exit_status = status ? report(status) : run_files(command);
    if (!status && !exit_status)
        exit_status = report(finish(&self));
    if (self.page.before.png)
        fclose(self.page.before.png);
    if (self.page.after.png)
        fclose(self.page.after.png);
    sf_guard_free(&self.targets.guard);
    sf_heap_free(&self.targets.heap);
    return exit_status;
}
