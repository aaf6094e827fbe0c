#include "stages/volume.h"

#include "ir/depth.h"

sfumo_status sf_emit_volume_filter(sf_program *program, const sf_volume_filter *filter,
                                   sfumo_type type) {
    sf_window window = filter->window;
    type = type ? type : program->output->tensor.type;
    if (filter->depth > 1) {
        sf_window column = {1,
                            filter->depth,
                            0,
                            filter->depth / 2,
                            window.border,
                            window.outside,
                            window.wide_outside};
        bool is_all = window.width * window.height == 1;
        SF_TRY(sf_emit_separable(program, column, filter->through, &(double){1}, (sf_separable){0},
                                 is_all ? type : sf_working_type(program, type)));
        sf_turn_through_stack(&program->nodes[program->node_count - 1]);
        if (is_all)
            return SFUMO_OK;
        window.outside = (float)(window.wide_outside *= filter->gain);
    }
    return sf_emit_separable(program, window, filter->column, filter->row, (sf_separable){0}, type);
}
