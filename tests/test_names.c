/* A graph's statements, names, inputs and outputs, in text and in C, and their mistakes. */
#include "support.h"

enum { WIDTH = 9, HEIGHT = 7, SAMPLES = WIDTH * HEIGHT };

static sfumo_device *device;
static uint8_t ramp[SAMPLES];

static sfumo_tensor grey(const void *data, sfumo_type type) {
    return sfumo_picture(data, type, WIDTH, HEIGHT, 1, 0);
}

static void assert_alike(const char *text, const char *plain) {
    sfumo_tensor input = new_picture(SFUMO_U8, WIDTH, HEIGHT, 3);
    fill_randomly(&input, 1);
    sfumo_tensor got = run_on(device, text, &input), expected = run_on(device, plain, &input);
    assert_close(&got, &expected, 0, text);
    free(input.data), free(got.data), free(expected.data);
}

static void statements_start_from_a_name_or_the_input(void **state) {
    (void)state;
    assert_alike("g = gray; g | blur --size 3", "gray | blur --size 3");
    assert_alike(" g=gray;\n\th =g|blur --size 3 ;\nh;\n", "gray | blur --size 3");
    assert_alike("g = gray; blur --size 3", "blur --size 3");
    assert_alike("gray; in | blur --size 3", "blur --size 3");
    assert_alike("g = gray; b = blur --size 3; g", "gray");
    assert_alike("g = gray; same = g; same", "gray");
    assert_alike("g = gray; in", "slice --index :");
    assert_alike("min = gray; pi = min; calc --expr min(min,pi) --type u8", "gray");
}

static void only_a_bare_semicolon_at_the_end_of_a_word_ends_a_statement(void **state) {
    (void)state;
    const char *plain = "filter --kernel '1 2; 3 4'";
    assert_alike("f = filter --kernel 1,2;3,4; f", plain);
    assert_alike("f = filter --kernel \"1 2; 3 4\"; f", plain);
    assert_alike("f = filter --kernel 1,2\\;\\ 3,4 ; f", plain);
}

static void a_branch_that_nothing_reads_is_not_run(void **state) {
    (void)state;
    sfumo_graph *graph = graph_of("a = blur --size 3; b = a | calc --expr x*a; box --size 3");
    sfumo_tensor input = grey(ramp, SFUMO_U8);
    sfumo_plan *plan;
    assert_ok(sfumo_plan_create(device, graph, &input, &plan));
    assert_int_equal(plan->program.node_count, 1);
    assert_string_equal(plan->program.nodes->label, "box");
    sfumo_plan_free(plan);
    sfumo_graph_free(graph);
}

static void mistakes_in_text_point_at_the_word(void **state) {
    (void)state;
    static const char *const mistakes[][2] = {
        {"g = gray; h | blur", "unknown stage 'h' or name at character 11"},
        {"g = g | blur", "unknown stage 'g' or name at character 5"},
        {"g = gray;blur", "a ';' that ends a statement needs a space after it"},
        {"g = gray; gray | g", "'g' at character 18 is a name"},
        {"g = gray; g = gray", "the name 'g' is taken"},
        {"in = gray", "the name 'in' is taken"},
        {"x = gray", "the name 'x' is taken"},
        {"gray; blur = gray", "the name 'blur' at character 7 is a stage's"},
        {"g = ", "empty stage at character 5"},
        {"gray; ; gray", "empty stage at character 7"},
        {"g = calc --expr g", "'g' at character 1 of \"g\": unknown name"},
        {"c = corners; calc --expr c", "'c' at character 1 of \"c\": this is a table"},
        {"c = corners; c | gray", "cannot follow corners"},
    };
    for (int i = 0; i < SF_COUNT(mistakes); i++) {
        sfumo_graph *graph = sfumo_graph_create();
        assert_fails(sfumo_add_pipeline(graph, mistakes[i][0]), SFUMO_BAD_ARGUMENT, mistakes[i][1]);
        assert_fails(sfumo_graph_name(graph, "later"), SFUMO_BAD_ARGUMENT, mistakes[i][1]);
        sfumo_graph_free(graph);
    }
}

static void mistakes_in_calls_name_the_word(void **state) {
    (void)state;
    static const struct {
        sfumo_status (*call)(sfumo_graph *, const char *);
        const char *name, *saying;
    } mistakes[] = {
        {sfumo_graph_from, "h", "unknown name 'h'"},
        {sfumo_graph_from, NULL, "unknown name"},
        {sfumo_graph_output, "h", "unknown name 'h'"},
        {sfumo_graph_output, "g", "'g' is an output already"},
        {sfumo_graph_input, "g", "the name 'g' is taken"},
        {sfumo_graph_input, "2nd", "'2nd' is no name"},
        {sfumo_graph_name, "a b", "'a b' is no name"},
        {sfumo_graph_name, NULL, "is no name"},
    };
    for (int i = 0; i < SF_COUNT(mistakes); i++) {
        sfumo_graph *graph = graph_of("g = gray");
        assert_ok(sfumo_graph_output(graph, "g"));
        assert_fails(mistakes[i].call(graph, mistakes[i].name), SFUMO_BAD_ARGUMENT,
                     mistakes[i].saying);
        sfumo_graph_free(graph);
    }
}

static void ports_have_limits(void **state) {
    (void)state;
    sfumo_graph *inputs = sfumo_graph_create(), *outputs = graph_of("gray");
    sf_text sum = {0};
    sf_append(&sum, "calc --expr x");
    for (int i = 1; i <= SF_MAX_PORTS; i++) {
        char name[] = {(char)('a' + i), 0}, statement[32];
        sf_format(statement, sizeof statement, "%s = box --size %d", name, i);
        assert_int_equal(!sfumo_graph_input(inputs, name), i < SF_MAX_PORTS);
        assert_ok(sfumo_add_pipeline(outputs, statement));
        sf_append(&sum, "+%s", name);
    }
    assert_fails(sf_graph_status(inputs), SFUMO_BAD_ARGUMENT, "at most 16 inputs");
    sfumo_graph_from(outputs, "in");
    assert_ok(sfumo_add_pipeline(outputs, sum.data));
    sfumo_tensor input = grey(ramp, SFUMO_U8);
    sfumo_plan *plan;
    assert_fails(sfumo_plan_create(device, outputs, &input, &plan), SFUMO_BAD_ARGUMENT,
                 "at most 16 names");
    for (int i = 1; i <= SF_MAX_PORTS; i++)
        assert_int_equal(!sfumo_graph_output(outputs, (char[]){(char)('a' + i), 0}),
                         i < SF_MAX_PORTS);
    assert_fails(sf_graph_status(outputs), SFUMO_BAD_ARGUMENT, "at most 16 outputs");
    sfumo_graph_free(inputs), sfumo_graph_free(outputs), free(sum.data);
}

/* One output is an input, and another is read again. The results land on the inputs' memory. */
static void outputs_may_be_read_and_may_replace_inputs(void **state) {
    (void)state;
    sfumo_graph *graph = sfumo_graph_create();
    sfumo_graph_input(graph, "other");
    sfumo_add_pipeline(graph, "calc --expr x+other --type u8");
    sfumo_graph_name(graph, "sum");
    sfumo_graph_from(graph, "other");
    sfumo_add_pipeline(graph, "slice --index ::-1,::-1 | calc --expr sum+x-in --type u8");
    sfumo_graph_output(graph, "sum");
    sfumo_graph_output(graph, "in");

    uint8_t a[SAMPLES], b[SAMPLES], c[SAMPLES];
    for (int i = 0; i < SAMPLES; i++)
        a[i] = (uint8_t)i, b[i] = (uint8_t)(2 * i);
    sfumo_named_tensor inputs[] = {{"other", grey(b, SFUMO_U8)}, {NULL, grey(a, SFUMO_U8)}},
                       outputs[] = {{"in", grey(b, SFUMO_U8)},
                                    {NULL, grey(c, SFUMO_U8)},
                                    {"sum", grey(a, SFUMO_U8)}};
    sfumo_plan *plan;
    assert_fails(sfumo_plan_create_named(device, graph, inputs + 1, 1, NULL, &plan),
                 SFUMO_BAD_ARGUMENT, "the input 'other' is missing");
    assert_ok(sfumo_plan_create_named(device, graph, inputs, 2, NULL, &plan));
    assert_fails(sfumo_plan_run_named(plan, inputs, 2, outputs, 2, NULL), SFUMO_BAD_ARGUMENT,
                 "the output 'sum' is missing");
    assert_fails(sfumo_plan_run_named(plan, outputs + 1, 2, outputs, 3, NULL), SFUMO_BAD_ARGUMENT,
                 "no input 'sum'");
    assert_ok(sfumo_plan_run_named(plan, inputs, 2, outputs, 3, NULL));
    for (int i = 0; i < SAMPLES; i++)
        assert_true(a[i] == 3 * i && b[i] == i && c[i] == 2 * (SAMPLES - 1));
    sfumo_plan_free(plan);
    sfumo_graph_free(graph);
}

static void values_change_from_run_to_run(void **state) {
    (void)state;
    double gain;
    int32_t matrix[2][3] = {{0}};
    bool flag = true;
    float result[SAMPLES] = {0}, doubled = 0;
    sfumo_named_tensor inputs[] = {
        {NULL, grey(ramp, SFUMO_U8)},
        {"gain", {&gain, .type = SFUMO_F64}},
        {"flag", {&flag, .type = SFUMO_BOOL}},
        {"m", {matrix, .type = SFUMO_S32, .rank = 2, .shape = {2, 3}, .strides = {12, 4}}}};
    sfumo_named_tensor outputs[] = {{NULL, grey(result, SFUMO_F32)},
                                    {"twice", {&doubled, .type = SFUMO_F32}}};
    sfumo_graph *graph = sfumo_graph_create();
    for (int i = 1; i < SF_COUNT(inputs); i++)
        sfumo_graph_input(graph, inputs[i].name);
    sfumo_add_pipeline(graph, "twice = gain | calc --expr 2*x; "
                              "calc --expr 'x * twice + where(~flag, m[1, 0], m[0][-1])'");
    sfumo_graph_output(graph, "twice");
    sfumo_plan *plan;
    assert_ok(sfumo_plan_create_named(device, graph, inputs, SF_COUNT(inputs), NULL, &plan));
    for (int run = 1; run < 4; run++, flag = !flag) {
        gain = run, matrix[1][0] = -run, matrix[0][2] = 100000 * run;
        assert_ok(sfumo_plan_run_named(plan, inputs, SF_COUNT(inputs), outputs, 2, NULL));
        assert_true(doubled == (float)(2 * run));
        for (int i = 0; i < SAMPLES; i++)
            assert_true(result[i] == (float)(2 * i * run + (flag ? 100000 * run : -run)));
    }
    sfumo_plan_free(plan);
    sfumo_graph_free(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(statements_start_from_a_name_or_the_input),
        cmocka_unit_test(only_a_bare_semicolon_at_the_end_of_a_word_ends_a_statement),
        cmocka_unit_test(a_branch_that_nothing_reads_is_not_run),
        cmocka_unit_test(mistakes_in_text_point_at_the_word),
        cmocka_unit_test(mistakes_in_calls_name_the_word),
        cmocka_unit_test(ports_have_limits),
        cmocka_unit_test(outputs_may_be_read_and_may_replace_inputs),
        cmocka_unit_test(values_change_from_run_to_run),
    };
    for (int i = 0; i < SAMPLES; i++)
        ramp[i] = (uint8_t)i;
    device = open_device("cpu", (sfumo_device_options){0});
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    sfumo_device_close(device);
    return failures != 0;
}
