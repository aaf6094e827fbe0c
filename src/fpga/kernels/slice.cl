/* A strided copy. A turn moves a word of a run, or what is left of it, and an odometer of the outer
 * axes finds the next run without dividing. */
FPGA_KERNEL(NAME, sf_fpga_copy) {
    long index[8] REGISTERS = {0}, from = a.from, to = a.to, at = 0;
    EVERY_CLOCK for (long turn = 0; turn < a.turns; turn++) {
        if (at + SF_FPGA_COPY_WORD <= a.run)
            REPEAT(i, SF_FPGA_COPY_WORD)
                out[to + at + i] = in[from + at + i];
        else
            REPEAT(i, SF_FPGA_COPY_WORD - 1)
                if (at + i < a.run)
                    out[to + at + i] = in[from + at + i];
        bool carries = at + SF_FPGA_COPY_WORD >= a.run;
        at = carries ? 0 : at + SF_FPGA_COPY_WORD;
        REPEAT(axis, 8) {
            bool advances = carries && index[axis] + 1 < a.shape[axis];
            index[axis] = advances ? index[axis] + 1 : carries ? 0 : index[axis];
            from += advances ? a.from_jump[axis] : 0;
            to += advances ? a.to_jump[axis] : 0;
            carries &= !advances;
        }
    }
}
