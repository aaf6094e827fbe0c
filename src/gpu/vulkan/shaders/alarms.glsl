/* Telling the host that a network's results are wrong. It comes after the arguments. */
void raise(int alarm) {
    WRITE(int, alarms + 4 * alarm) = 1;
}

/* For what could make an overflow finite again. kernels/features.h has the reasons. */
void watch(run v) {
    if (HALF != 0 && !is_finite(dot(abs(v[0]) + abs(v[1]), vec4(1))))
        raise(SF_OVERFLOW_ALARM);
}
