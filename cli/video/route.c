#include "route.h"

#include <math.h>
#include <string.h>

#include "base/copy.h"
#include "ir/resample.h"

/* Whether a value shows its parent's channels as they are. */
static bool keeps_channels(const sf_value *value) {
    for (; value->parent; value = value->parent) {
        const sfumo_tensor *view = &value->tensor, *whole = &value->parent->tensor;
        if (view->rank != whole->rank || sf_channels(view) != sf_channels(whole) ||
            (sf_channels(view) > 1 && (value->slice.axis[2] != 2 || value->slice.step[2] != 1)))
            return false;
    }
    return true;
}

/* Whether the result's samples of chroma lie exactly on the input's. */
static bool keeps_sites(const route *route) {
    const sf_placement *placement = &route->plan->program.placement;
    const sf_y4m *video = &route->from;
    for (int axis = 0; axis < 2; axis++) {
        int period = !video->halved[axis] ? 1 : !axis && sf_is_interlaced(video) ? 4 : 2;
        if (fabs(placement->step[axis]) != 1 || fmod(placement->origin[axis], period) ||
            (placement->step[axis] < 0 && video->halved[axis] && video->cosited[axis]))
            return false;
    }
    return video->grey || video->matrix == route->to.matrix;
}

/* Only then does what each node does say what the whole program does. */
static bool is_chain(const sf_program *program) {
    bool is = program->input_count == 1;
    for (int i = 0; i < program->node_count; i++)
        is &= program->nodes[i].input_count == 1;
    return is;
}

static void choose_kind(route *route) {
    const sf_program *program = &route->plan->program;
    bool copies = true, averages = true, blurs = false;
    bool keeps_levels = !program->placement.lost && is_chain(program);
    for (const sf_node *node = program->nodes; node < program->nodes + program->node_count;
         node++) {
        bool is_network = sf_kind_of(node)->reach == SF_BY_LAYERS, is_mean = sf_takes_means(node);
        keeps_levels &= (is_mean || is_network || node->kind == SF_GRAY) &&
                        node->output->tensor.type == program->input->tensor.type &&
                        keeps_channels(is_network ? node->input->parent : node->input);
        copies &= node->kind == SF_COPY;
        averages &= is_mean;
        blurs |= node->window.width * node->window.height > 1 &&
                 !(node->kind == SF_SEPARABLE && node->separable.sharpen > 0);
    }
    route->kind = !keeps_levels                  ? AS_RGB
                  : copies && keeps_sites(route) ? AS_PLANES
                  : averages                     ? AS_YUV
                  : blurs                        ? AS_RGB /* the rest would stay sharp */
                                                 : AS_RGB_AND_REST;
}

static bool resamples(const sf_program *program) {
    bool found = false;
    for (const sf_node *node = program->nodes; node < program->nodes + program->node_count; node++)
        found |= sf_resamples(node) || node->kind == SF_NETWORK;
    return found;
}

/* Where the result's rows are rows of the input, each stays in its field. So the order of the
 * fields may turn round, or only one of them be left. */
static sfumo_status match_fields(route *route) {
    const sf_program *program = &route->plan->program;
    const double origin = program->placement.origin[0], step = program->placement.step[0];
    if (program->placement.lost || program->placement.turned)
        return SF_FAIL(SFUMO_BAD_DATA, "it is interlaced, so its rows must stay rows: deinterlace "
                                       "it first, as with ffmpeg's -vf bwdif");
    for (int parity = 0; parity < 2; parity++) {
        double row = origin + (parity + 0.5) * step - 0.5;
        bool is_row = row == floor(row) && (fabs(step) == 1 || !resamples(program));
        route->sources[parity] = is_row ? (int)sf_mod((int64_t)row, 2) : parity;
    }
    if (route->sources[0] == route->sources[1])
        route->to.order = 'p';
    else if (route->sources[0])
        route->to.order = route->from.order == 't' ? 'b' : 't';
    int least = 2 + route->from.halved[0];
    if (route->from.size[0] < least || (sf_is_interlaced(&route->to) && route->to.size[0] < least))
        return SF_FAIL(SFUMO_BAD_DATA, "it is interlaced, and two fields need %d rows or more",
                       least);
    return SFUMO_OK;
}

/* Or as nearly as a resize to even sides leaves them. Unknown ones count as square. */
static bool has_square_pixels(const sf_y4m *video) {
    const double high = video->aspect[0], wide = video->aspect[1];
    const double slack = 2.0 / (double)SF_MIN(video->size[0], video->size[1]);
    return wide <= 0 || high <= 0 || fabs(wide / high - 1) <= slack;
}

sfumo_status choose_route(route *route, bool keeps_matrix) {
    const sf_program *program = &route->plan->program;
    sf_y4m *to = &route->to;
    *to = route->from;
    to->size[0] = sf_height(&program->output->tensor);
    to->size[1] = sf_width(&program->output->tensor);
    if (!keeps_matrix)
        to->matrix = sf_assumed_matrix(to);
    if (!program->placement.lost)
        sf_stretch_pixels(to, program->placement.step);
    if (program->placement.turned && !has_square_pixels(to))
        return SF_FAIL(SFUMO_BAD_DATA,
                       "its pixels are %d:%d, so turning it would distort it: start with a resize "
                       "to the proportions in which it plays",
                       to->aspect[1], to->aspect[0]);
    if (route->packed)
        route->kind = AS_PACKED;
    else
        choose_kind(route);
    return sf_is_interlaced(&route->from) ? match_fields(route) : SFUMO_OK;
}

static void copy_planes(const sf_planes *from, const sf_placement *placement, const sf_planes *to) {
    for (int i = 0; i < (from->video->grey ? 1 : 3); i++) {
        sfumo_tensor view = from->plane[i];
        for (int axis = 0; axis < 2; axis++) {
            int64_t edge = (int64_t)placement->origin[axis] >> (i ? from->video->halved[axis] : 0);
            view.offset += (edge - (placement->step[axis] < 0)) * view.strides[axis];
            view.strides[axis] *= (int64_t)placement->step[axis];
            view.shape[axis] = to->plane[i].shape[axis];
        }
        sf_copy_host(&view, &to->plane[i]);
    }
}

/* Halfway between the middle two of four rows, by a cubic. */
SF_INLINE void interpolate_row(bool wide, const void *const rows[4], ptrdiff_t count,
                               void *restrict out) {
    const void *a = rows[0], *b = rows[1], *c = rows[2], *d = rows[3];
#define AT(row) (wide ? ((const uint16_t *)(row))[x] : ((const uint8_t *)(row))[x])
    for (ptrdiff_t x = 0; x < count; x++) {
        int value = SF_MAX(9 * (AT(b) + AT(c)) - AT(a) - AT(d) + 8, 0) >> 4;
        if (wide)
            ((uint16_t *)out)[x] = (uint16_t)SF_MIN(value, UINT16_MAX);
        else
            ((uint8_t *)out)[x] = (uint8_t)SF_MIN(value, UINT8_MAX);
    }
#undef AT
}

/* Makes a whole picture of one field, so that the stages' sizes and places mean what they do for
 * the frame. */
static void fill_between_rows(const sfumo_tensor *picture, int parity) {
    const sfumo_tensor field = sf_alternate_rows(*picture, parity);
    const ptrdiff_t count = (ptrdiff_t)sf_width(picture) * sf_channels(picture);
    for (int y = !parity; y < sf_height(picture); y += 2) {
        const void *rows[4];
        for (int i = 0, below = (y + 1 - parity) / 2; i < 4; i++)
            rows[i] = sf_sample_at(&field, 0, sf_clamp(below - 2 + i, 0, sf_height(&field) - 1), 0);
        if (picture->type == SFUMO_U16)
            interpolate_row(true, rows, count, sf_sample_at(picture, 0, y, 0));
        else
            interpolate_row(false, rows, count, sf_sample_at(picture, 0, y, 0));
    }
}

static sfumo_status run_frame(const route *route, const frame *frame,
                              const sfumo_run_options *options) {
    sfumo_tensor inputs[SF_MAX_PORTS] = {frame->picture};
    for (int i = 1; i < route->plan->program.input_count; i++)
        inputs[i] = route->inputs[i];
    return sf_plan_run(route->plan, inputs, &frame->result, options);
}

/* Computes one field of the result, or all of it if that is progressive. */
static sfumo_status run_field(const route *route, const frame *frame, int parity,
                              const sfumo_run_options *options) {
    sf_planes from = sf_frame_planes(&route->from, frame->in_planes);
    sf_planes to = sf_frame_planes(&route->to, frame->out_planes);
    sf_placement placement = route->plan->program.placement;
    sfumo_tensor picture = frame->picture, result = frame->result;
    const int source = route->sources[parity];
    if (sf_is_interlaced(&route->from)) {
        from = sf_field_planes(from, source), picture = sf_alternate_rows(picture, source);
        placement.origin[0] = (placement.origin[0] + 0.5 - source) / 2, placement.step[0] /= 2;
    }
    if (sf_is_interlaced(&route->to)) {
        to = sf_field_planes(to, parity), result = sf_alternate_rows(result, parity);
        placement.origin[0] += (parity - 0.5) * placement.step[0], placement.step[0] *= 2;
    }
    SF_TRY(sf_planes_to_picture(&from, route->kind == AS_YUV, &picture));
    if (sf_is_interlaced(&route->from))
        fill_between_rows(&frame->picture, source);
    SF_TRY(run_frame(route, frame, options));
    SF_TRY(sf_picture_to_planes(&result, route->kind == AS_YUV, route->from.matrix, &to));
    if (route->kind == AS_RGB_AND_REST)
        return restore_excess(&from, &placement, sf_channels(&result) > 1, &to);
    return SFUMO_OK;
}

/* A copy pays only if it goes to pinned memory. */
static sfumo_tensor packed_picture(const frame *frame) {
    sfumo_tensor picture = frame->picture;
    if (picture.memory == SFUMO_MEMORY_PINNED)
        memcpy(picture.data, frame->in_planes, (size_t)sf_packed_size(&picture));
    else
        picture.data = frame->in_planes;
    return picture;
}

static sfumo_status run_packed(const route *route, frame frame, const sfumo_run_options *options) {
    frame.picture = packed_picture(&frame);
    if (frame.result.memory != SFUMO_MEMORY_PINNED && sf_channels(&frame.result) == route->packed)
        frame.result.data = frame.out_planes;
    SF_TRY(run_frame(route, &frame, options));
    pack_result(route, &frame.result, frame.out_planes);
    return SFUMO_OK;
}

sfumo_status follow_route(const route *route, const frame *frame,
                          const sfumo_run_options *options) {
    if (route->kind == AS_PLANES) {
        sf_planes from = sf_frame_planes(&route->from, frame->in_planes);
        sf_planes to = sf_frame_planes(&route->to, frame->out_planes);
        copy_planes(&from, &route->plan->program.placement, &to);
        return SFUMO_OK;
    }
    if (route->kind == AS_PACKED)
        return run_packed(route, *frame, options);
    for (int parity = 0; parity <= sf_is_interlaced(&route->to); parity++)
        SF_TRY(run_field(route, frame, parity, options));
    return SFUMO_OK;
}

sfumo_status find_tables(const route *route, frame *frame, const sfumo_run_options *options) {
    const bool has_fields =
        sf_is_interlaced(&route->from) && route->from.size[0] > 1 + route->from.halved[0];
    for (int parity = 0; !route->packed && parity <= has_fields; parity++) {
        sf_planes from = sf_frame_planes(&route->from, frame->in_planes);
        sfumo_tensor picture = frame->picture;
        if (has_fields)
            from = sf_field_planes(from, parity), picture = sf_alternate_rows(picture, parity);
        SF_TRY(sf_planes_to_picture(&from, false, &picture));
    }
    sfumo_tensor inputs[SF_MAX_PORTS];
    memcpy(inputs, route->inputs, sizeof inputs);
    *inputs = route->packed ? packed_picture(frame) : frame->picture;
    return sf_run_to_new(route->plan, inputs, options, frame->tables);
}
