/* Several devices as one: the dealing, on a made-up clock, and then real runs. */
#include <math.h>

#include "run/deal.h"
#include "support.h"

/* ---- Dealing ---- */

#define TICK 0.001
#define COST 1e12 /* of a run */

enum { MOST_CALLERS = 17 };

/* Members that each take `seconds` for a run, and `callers` that do `runs` between them. */
typedef struct play {
    double seconds[3];
    int runs, callers, slices;
    double shares[3]; /* that the members did */
} play;

typedef struct at_work {
    sf_deal *deal;
    sf_claim claim;
} at_work;

static void advance(const play *play, at_work *work, int member, double now) {
    sf_claim *claim = &work->claim;
    double done = (now - claim->start) * work->deal->slices / claim->count / play->seconds[member];
    if (done >= 1 || (claim->is_watched && sf_is_too_slow(work->deal, claim, done, now))) {
        sf_end_claim(work->deal, claim, done >= 1, now);
        work->deal = NULL;
    }
}

/* Returns how much longer it took than with every member busy to the end. */
static double overhead_of(play *play) {
    int count = play->seconds[2] > 0 ? 3 : 2, begun = 0, ended = 0;
    sf_team *team = sf_create_team(count, &(sfumo_device_options){0});
    sf_deal deals[MOST_CALLERS] = {0};
    at_work works[3] = {0};
    double now = 1, speed = 0;
    for (; ended < play->runs; now += TICK) {
        for (int i = 0; i < count; i++)
            if (works[i].deal)
                advance(play, &works[i], i, now);
        for (sf_deal *deal = deals; deal < deals + play->callers; deal++) {
            if (deal->team && !deal->open && !deal->claims) {
                assert_true(fabs(deal->done - 1) < 1e-9);
                sf_end_deal(deal);
                deal->team = NULL;
                ended++;
            }
            if (!deal->team && begun < play->runs && ++begun)
                *deal = sf_begin_deal(team, sf_work_of(COST, 1), play->slices);
            for (sf_claim claim; deal->team && sf_claim_slices(deal, now, &claim);)
                works[claim.member - team->members] = (at_work){deal, claim};
        }
    }
    for (int i = 0; i < count; i++) {
        speed += 1 / play->seconds[i];
        play->shares[i] = team->members[i].cost_done / COST / play->runs;
    }
    assert_true(fabs(play->shares[0] + play->shares[1] + play->shares[2] - 1) < 1e-6);
    sfumo_device_close(&team->device);
    return (now - 1) * speed / play->runs - 1;
}

static void check_play(play play, double most) {
    double overhead = overhead_of(&play);
    if (overhead > most)
        stop("members of %g, %g and %g s took %.0f%% too long over %d runs by %d callers",
             play.seconds[0], play.seconds[1], play.seconds[2], 100 * overhead, play.runs,
             play.callers);
}

static const double slower[] = {1, 1.5, 3, 10, 30, 100, 1e4};

static void one_picture_is_shared_by_speed(void **state) {
    (void)state;
    for (int i = 0; i < SF_COUNT(slower); i++) {
        check_play((play){{2, 2 * slower[i]}, 1, 1, SF_MAX_SLICES}, 0.1);
        check_play((play){{2 * slower[i], 2}, 1, 1, SF_MAX_SLICES}, 0.1);
        check_play((play){{2 * slower[i], 2, 3}, 1, 1, SF_MAX_SLICES}, 0.12);
        check_play((play){{0.2 * slower[i], 0.2}, 50, 1, SF_MAX_SLICES}, 0.1);
    }
}

static void files_are_shared_by_speed(void **state) {
    (void)state;
    for (int i = 0; i < SF_COUNT(slower); i++)
        for (int slices = 1; slices <= SF_MAX_SLICES; slices *= SF_MAX_SLICES) {
            check_play((play){{0.1, 0.1 * slower[i]}, 100, MOST_CALLERS, slices}, 0.06);
            check_play((play){{0.1 * slower[i], 0.1}, 100, MOST_CALLERS, slices}, 0.06);
        }
}

static void a_run_that_stays_whole_finds_the_faster(void **state) {
    (void)state;
    for (int order = 0; order < 2; order++) {
        play play = {{order ? 2 : 100, order ? 100 : 2}, 1, 1, 1};
        assert_true(overhead_of(&play) < 0.05);
        assert_true(play.shares[!order] > 0.99);
    }
}

/* ---- Running ---- */

typedef struct fixture {
    sfumo_device *device;
    sfumo_graph *graph;
    sfumo_plan *plan;
    sfumo_tensor input, output, expected;
} fixture;

#define PIPELINE "blur --size 31 | resize --scale 0.7"

/* With the CPU, unless that is what is tested, and then twice. */
static fixture begin(const char *name, const char *pipeline) {
    char list[300];
    sf_format(list, sizeof list, "%s, cpu", name);
    fixture it = {open_device(list, (sfumo_device_options){0}), graph_of(pipeline),
                  .input = new_picture(SFUMO_U8, 700, 601, 3)};
    fill_randomly(&it.input, 1);
    sfumo_device *cpu = open_device("cpu", (sfumo_device_options){0});
    it.expected = run_on(cpu, pipeline, &it.input);
    sfumo_device_close(cpu);
    assert_ok(sfumo_plan_create(it.device, it.graph, &it.input, &it.plan));
    it.output = sfumo_plan_output(it.plan);
    assert_ok(sfumo_allocate(it.device, SFUMO_MEMORY_PINNED, &it.output));
    return it;
}

static void assert_all_worked(const fixture *it) {
    for (int i = 0; i < sf_device_count(it->device); i++)
        assert_true(launches_of(sf_as_team(it->device)->members[i].device) > 0);
}

static void end(fixture *it) {
    sfumo_release(it->device, &it->output);
    sfumo_device_close(it->device);
    sfumo_plan_free(it->plan);
    sfumo_graph_free(it->graph);
    free(it->input.data), free(it->expected.data);
}

static _Thread_local bool is_caller;

typedef struct watch {
    double done, cancels_at;
    int events;
    bool went_wrong;
} watch;

static int note_progress(void *user, double done) {
    watch *watch = user;
    watch->went_wrong |= !is_caller || done < watch->done;
    return (watch->done = done) >= watch->cancels_at;
}

static void note_event(void *user, const sfumo_event *event) {
    watch *watch = user;
    watch->went_wrong |= !is_caller || !*event->name;
    watch->events++;
}

static void bands_give_the_whole(void **state) {
    fixture it = begin(*state, PIPELINE);
    watch watch = {.cancels_at = 2};
    int64_t rows;
    is_caller = true;
    assert_ok(sfumo_plan_run(it.plan, &it.input, &it.output,
                             &(sfumo_run_options){note_progress, note_event, &watch, &rows}));
    assert_close(&it.output, &it.expected, 0, PIPELINE);
    assert_all_worked(&it);
    assert_true(watch.done == 1 && watch.events > 2 && !watch.went_wrong);
    assert_int_equal(rows, it.expected.shape[0]);
    watch = (struct watch){0};
    assert_fails(sfumo_plan_run(it.plan, &it.input, &it.output,
                                &(sfumo_run_options){note_progress, .user = &watch}),
                 SFUMO_CANCELLED, "cancelled");
    end(&it);
}

static void bands_work_in_place(void **state) {
    fixture it = begin(*state, "blur --size 31");
    assert_ok(sfumo_plan_run(it.plan, &it.input, &it.input, NULL));
    assert_close(&it.input, &it.expected, 0, "in place");
    assert_all_worked(&it);
    end(&it);
}

static void *run_often(void *fixture) {
    const struct fixture *it = fixture;
    sfumo_tensor output = it->expected;
    bool agrees = !sf_allocate_host(&output);
    for (int i = 0; i < 5 && agrees; i++) {
        memset(output.data, 0, (size_t)sf_packed_size(&output));
        agrees = !sfumo_plan_run(it->plan, &it->input, &output, NULL) &&
                 !memcmp(output.data, it->expected.data, (size_t)sf_packed_size(&output));
    }
    free(output.data);
    if (!agrees)
        abort();
    return NULL;
}

static void threads_share_one_plan(void **state) {
    fixture it = begin(*state, PIPELINE);
    sf_thread threads[4];
    for (int i = 0; i < SF_COUNT(threads); i++)
        assert_true(sf_thread_start(&threads[i], run_often, &it));
    for (int i = 0; i < SF_COUNT(threads); i++)
        sf_thread_join(threads[i]);
    assert_all_worked(&it);
    end(&it);
}

static void what_a_list_cannot_do_is_refused(void **state) {
    fixture it = begin(*state, "gray");
    assert_fails(
        sfumo_plan_run(it.plan, &it.input, &it.output, &(sfumo_run_options){.stream = &it}),
        SFUMO_BAD_ARGUMENT, "only tensors in host memory");
    assert_fails(sfumo_verify(it.device, it.graph, &(sfumo_named_tensor){NULL, it.input}, 1, NULL,
                              &(sfumo_verdict){0}),
                 SFUMO_BAD_ARGUMENT, "one at a time");
    end(&it);
}

int main(void) {
    const struct CMUnitTest dealing[] = {cmocka_unit_test(one_picture_is_shared_by_speed),
                                         cmocka_unit_test(files_are_shared_by_speed),
                                         cmocka_unit_test(a_run_that_stays_whole_finds_the_faster)},
                            running[] = {cmocka_unit_test(bands_give_the_whole),
                                         cmocka_unit_test(bands_work_in_place),
                                         cmocka_unit_test(threads_share_one_plan),
                                         cmocka_unit_test(what_a_list_cannot_do_is_refused)};
    return cmocka_run_group_tests(dealing, NULL, NULL) |
           run_on_each_device(CPUS | GPUS, running, SF_COUNT(running));
}
