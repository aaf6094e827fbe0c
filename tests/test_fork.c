/* A forked child works on the CPU, gets an error from a GPU, and never hangs. */
#include <semaphore.h>
#include <sys/wait.h>
#include <unistd.h>

#include "plan/plan.h"
#include "support.h"

enum { PATIENCE_SECONDS = 60 };

#define BLUR "blur --sigma 2"

static sfumo_device *device;
static sfumo_plan *plan;
static sfumo_tensor input, expected;

static void prepare(const char *name) {
    device = open_device(name, (sfumo_device_options){.threads = 8});
    input = new_picture(SFUMO_U8, 400, 400, 1);
    fill_randomly(&input, 1);
    expected = run_on(device, BLUR, &input);
    sfumo_graph *graph = graph_of(BLUR);
    assert_ok(sfumo_plan_create(device, graph, &input, &plan));
    sfumo_graph_free(graph);
}

static void close_all(void) {
    sfumo_plan_free(plan);
    sfumo_device_close(device);
    free(input.data), free(expected.data);
}

/* Runs `plan`, or else one call on a device. */
static bool blurs(sfumo_plan *with, sfumo_device *on) {
    sfumo_tensor got = expected;
    got.data = calloc(1, (size_t)sf_packed_size(&got));
    bool right =
        got.data &&
        !(with ? sfumo_plan_run(with, &input, &got, NULL) : sfumo_apply(on, &input, &got, BLUR)) &&
        !memcmp(got.data, expected.data, (size_t)sf_packed_size(&got));
    free(got.data);
    return right;
}

static bool succeeds_in_child(bool (*work)(void)) {
    pid_t child = fork();
    if (!child) {
        alarm(PATIENCE_SECONDS);
        bool worked = work();
        close_all();
        _exit(!worked);
    }
    int status = -1;
    return child > 0 && waitpid(child, &status, 0) == child && !status;
}

/* ---- Stopping one thread while it holds its Nth lock. The linker wraps the library's calls. ----
 */

static _Thread_local int locks_before_stop = -1;
static _Atomic(pthread_mutex_t *) held;
static _Thread_local bool is_forking;
static sem_t stopped, resumed;

static void resume(void) {
    if (atomic_exchange(&held, NULL))
        sem_post(&resumed);
}

/* NOLINTBEGIN(bugprone-reserved-identifier) */
int __real_pthread_mutex_lock(pthread_mutex_t *mutex);
int __wrap_pthread_mutex_lock(pthread_mutex_t *mutex);

int __wrap_pthread_mutex_lock(pthread_mutex_t *mutex) {
    if (is_forking && mutex == held) /* fork() itself waits for this one */
        resume();
    int error = __real_pthread_mutex_lock(mutex);
    if (locks_before_stop >= 0 && !locks_before_stop--) {
        held = mutex;
        sem_post(&stopped);
        sem_wait(&resumed);
    }
    return error;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static bool writes_a_file(void) {
    char path[PATH_MAX];
    sf_output output;
    sf_format(path, sizeof path, "%s/%d", scratch_folder(), (int)getpid());
    for (int i = 0; i < 2; i++) /* replacing a file takes the outputs' lock */
        if (sf_output_open(&output, path) || sf_output_close(&output, SFUMO_OK))
            return false;
    return true;
}

static char model[PATH_MAX];

static bool runs_a_json_model(void) {
    static _Thread_local uint8_t small[4 * 4 * 3], large[4 * sizeof small];
    sfumo_tensor from = sfumo_picture(small, SFUMO_U8, 4, 4, 3, 0),
                 to = sfumo_picture(large, SFUMO_U8, 8, 8, 3, 0);
    return !sfumo_upscale(device, &from, &to, &(sfumo_upscale_options){.model = model});
}

static bool takes_every_lock(void) {
    sfumo_device *own = NULL;
    bool worked = !sfumo_device_open("cpu", &(sfumo_device_options){.threads = 2}, &own) &&
                  blurs(NULL, own) && blurs(plan, NULL) && blurs(NULL, device) &&
                  blurs(NULL, NULL) && runs_a_json_model() && writes_a_file();
    sfumo_device_close(own);
    return worked;
}

typedef struct bystander {
    int locks;
    bool worked, finished;
} bystander;

static void *work_until_stopped(void *argument) {
    bystander *self = argument;
    locks_before_stop = self->locks;
    self->worked = takes_every_lock();
    if (locks_before_stop >= 0) {
        self->finished = true;
        sem_post(&stopped);
    }
    return NULL;
}

static void write_model(void) {
    sf_format(model, sizeof model, "%s/scale2.0x_model.json", scratch_folder());
    FILE *file = fopen(model, "we");
    assert_non_null(file);
    fputs("[{\"nInputPlane\":1,\"nOutputPlane\":1,\"bias\":[0],"
          "\"weight\":[[[[0,0,0],[0,1,0],[0,0,0]]]]}]",
          file);
    assert_int_equal(fclose(file), 0);
}

static void a_child_works_whichever_lock_another_thread_held(void **state) {
    (void)state;
    prepare("cpu");
    write_model();
    assert_int_equal(sem_init(&stopped, 0, 0) | sem_init(&resumed, 0, 0), 0);
    bystander other = {0};
    for (; !other.finished; other.locks++) {
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, work_until_stopped, &other), 0);
        sem_wait(&stopped);
        is_forking = true;
        bool child_worked = succeeds_in_child(takes_every_lock);
        is_forking = false;
        resume();
        pthread_join(thread, NULL);
        if (!child_worked || !other.worked)
            stop("the %s failed at lock %d", child_worked ? "parent" : "child", other.locks);
    }
    assert_true(other.locks > 20);
    close_all();
}

static bool does_nothing(void) {
    return true;
}

static bool blurs_and_forks_again(void) {
    return blurs(plan, NULL) && succeeds_in_child(does_nothing) && blurs(NULL, device);
}

static void a_child_closes_a_device_whose_threads_it_lacks(void **state) {
    prepare(*state);
    assert_true(succeeds_in_child(does_nothing));
    assert_true(succeeds_in_child(blurs_and_forks_again));
    assert_true(blurs(plan, NULL));
    close_all();
}

static sfumo_tensor on_device;

static bool was_refused(bool failed) {
    return failed && strstr(sfumo_error(), "forked");
}

static bool is_refused_everything(void) {
    sfumo_tensor more = input;
    bool refused = was_refused(!blurs(plan, NULL)) && was_refused(!blurs(NULL, device)) &&
                   was_refused(sfumo_device_finish(device)) &&
                   was_refused(sfumo_copy(device, &input, &on_device)) &&
                   was_refused(sfumo_allocate(device, SFUMO_MEMORY_DEVICE, &more));
    sfumo_release(device, &on_device);
    return refused && blurs(NULL, NULL);
}

static void an_inherited_gpu_refuses(void **state) {
    prepare(*state);
    on_device = input;
    assert_ok(sfumo_allocate(device, SFUMO_MEMORY_DEVICE, &on_device));
    assert_true(succeeds_in_child(is_refused_everything));
    assert_true(blurs(plan, NULL));
    sfumo_release(device, &on_device);
    close_all();
}

int main(void) {
#ifdef __SANITIZE_ADDRESS__
    return 77; /* its own allocator's locks do not survive a fork */
#endif
    const struct CMUnitTest once[] = {
        cmocka_unit_test(a_child_works_whichever_lock_another_thread_held)};
    const struct CMUnitTest cpu[] = {
        cmocka_unit_test(a_child_closes_a_device_whose_threads_it_lacks)};
    const struct CMUnitTest gpu[] = {cmocka_unit_test(an_inherited_gpu_refuses)};
    unsetenv("SFUMO_DEVICE");
    int failures = cmocka_run_group_tests(once, NULL, NULL);
    failures += run_on_each_device(CPUS, cpu, SF_COUNT(cpu));
    return failures + run_on_each_device(GPUS, gpu, SF_COUNT(gpu)) != 0;
}
