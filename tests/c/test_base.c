/* Arenas, recyclers, and the pool of threads. */
#include "base/cgroup.h"
#include "base/pool.h"
#include "base/recycler.h"
#include "support/support.h"

#include <ftw.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    Arena *arena;
    int64_t count;
    int cleanups;
} Request;

static void count_cleanup(void *context) { ++*(int *)context; }

static Status allocate_in_child(void *context) {
    Request *request = context;
    Arena *child = arena_create(request->arena);
    arena_defer(child, count_cleanup, &request->cleanups);
    return NEW_ARRAY(child, int64_t, request->count)[request->count - 1] ? ERROR_INTERNAL : OK;
}

static void running_out_of_memory_is_an_error(void **state) {
    (void)state;
    const int64_t counts[] = {-1, INT64_MAX, INT64_C(1) << 57};
    Request request = {arena_create(NULL)};
    for (int i = 0; i < COUNT_OF(counts); i++) {
        request.count = counts[i];
        assert_int_equal(catch_out_of_memory(&test_diag, allocate_in_child, &request), ERROR_MEMORY);
        assert_string_equal(test_diag.message, "out of memory");
    }
    request.count = 100000;
    expect_ok(catch_out_of_memory(&test_diag, allocate_in_child, &request));
    assert_int_equal(request.cleanups, 0);
    arena_destroy(request.arena);
    assert_int_equal(request.cleanups, COUNT_OF(counts) + 1);
}

static void allocations_are_aligned_and_apart(void **state) {
    (void)state;
    Arena *arena = arena_create(test_arena());
    uint64_t seed = 0;
    for (int round = 0; round < 3; round++, arena_reset(arena)) {
        uint8_t *blocks[200];
        size_t sizes[COUNT_OF(blocks)];
        for (int i = 0; i < COUNT_OF(blocks); i++) {
            sizes[i] = 1 + (random_bits(&seed) & (BIT(i % 17) - 1));
            blocks[i] = i % 2 ? arena_data(arena, sizes[i]) : arena_array(arena, (int64_t)sizes[i], 1);
            assert_true(i % 2 ? (uintptr_t)blocks[i] % DATA_ALIGNMENT == 0 : !blocks[i][sizes[i] - 1]);
            memset(blocks[i], i, sizes[i]);
        }
        for (int i = 0; i < COUNT_OF(blocks); i++)
            assert_true(blocks[i][0] == i && blocks[i][sizes[i] - 1] == i);
    }
}

static void releasing_data_spares_its_neighbours(void **state) {
    (void)state;
    Arena *arena = arena_create(test_arena());
    arena_set_data_apart(arena);
    uint64_t seed = 0;
    uint8_t *blocks[90];
    size_t sizes[COUNT_OF(blocks)];
    for (int i = 0; i < COUNT_OF(blocks); i++) {
        sizes[i] = 1 + random_bits(&seed) % 200000;
        blocks[i] = memset(arena_data(arena, sizes[i]), i, sizes[i]);
    }
    for (int i = 0; i < COUNT_OF(blocks); i += 2)
        arena_release_pages(arena, blocks[i], sizes[i]);
    for (int i = 1; i < COUNT_OF(blocks); i += 2)
        assert_true(blocks[i][0] == i && blocks[i][sizes[i] - 1] == i);
}

/* As a decoder's caller does, which holds one output while the next is made. */
static void growing_buffers_are_recycled(void **state) {
    (void)state;
    Recycler *recycler = NULL;
    uint8_t *held = NULL, *freed = NULL;
    int reused = 0;
    for (int step = 0; step < 100; step++) {
        const size_t size = (size_t)(100 + step) * 1000;
        uint8_t *buffer = recycler_allocate(&recycler, size);
        assert_int_equal((uintptr_t)buffer % DATA_ALIGNMENT, 0);
        reused += buffer == freed;
        memset(buffer, step, size);
        assert_true(!held || held[0] == step - 1);
        recycler_free(freed = held);
        held = buffer;
    }
    assert_in_range(reused, 90, 100);
    recycler_close(recycler);
    assert_int_equal(held[0], 99);
    recycler_free(held);
}

static void write_below(const char *root, const char *name, const char *text) {
    char *path = format_text("%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place) {
    (void)info, (void)kind, (void)place;
    return remove(path);
}

static void the_tightest_quota_binds(void **state) {
    (void)state;
    char root[] = P_tmpdir "/planish-XXXXXX";
    assert_non_null(mkdtemp(root));
    assert_int_equal(cgroup_cores(root), INT64_MAX);
    write_below(root, "proc/self/cgroup", "0::/pods/one\n");
    write_below(root, "sys/fs/cgroup/cpu.max", "800000 100000\n");
    assert_int_equal(cgroup_cores(root), 8);
    write_below(root, "sys/fs/cgroup/pods/cpu.max", "450000 100000\n");
    write_below(root, "sys/fs/cgroup/pods/one/cpu.max", "max 100000\n");
    write_below(root, "sys/fs/cgroup/pods/other/cpu.max", "100000 100000\n");
    assert_int_equal(cgroup_cores(root), 5);
    write_below(root, "sys/fs/cgroup/pods/one/memory.max", "max\n");
    assert_int_equal(cgroup_memory(root), INT64_MAX);
    write_below(root, "sys/fs/cgroup/pods/memory.max", "8000000000\n");
    assert_int_equal(cgroup_memory(root), 8000000000);

    write_below(root, "proc/self/cgroup", "3:cpuset:/other\n2:cpu,cpuacct:/jobs/one\n1:memory:/job\n0::/\n");
    write_below(root, "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    write_below(root, "sys/fs/cgroup/cpu/jobs/one/cpu.cfs_quota_us", "150000\n");
    write_below(root, "sys/fs/cgroup/cpu/jobs/one/cpu.cfs_period_us", "50000\n");
    assert_int_equal(cgroup_cores(root), 3);
    write_below(root, "sys/fs/cgroup/memory/job/memory.limit_in_bytes", "4096000\n");
    assert_int_equal(cgroup_memory(root), 4096000);
    assert_int_equal(nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

enum { THREADS = 4, MOST_TASKS = 300 };

static void tally(const void *job, int64_t task, int worker) {
    atomic_fetch_add((atomic_int *)job + task, worker >= 0 && worker < THREADS ? 1 : 100);
}

static bool runs_each_task_once(Pool *pool) {
    bool once = true;
    for (int count = 0; count < MOST_TASKS; count += 1 + count / 8) {
        atomic_int tallies[MOST_TASKS] = {0};
        pool_run(pool, count, tally, tallies);
        for (int i = 0; i < MOST_TASKS; i++)
            once &= tallies[i] == (i < count);
    }
    return once;
}

static void one_caller_has_the_workers(void **state) {
    (void)state;
    Arena *arena = arena_create(test_arena());
    Pool *pool = pool_create(arena, THREADS), *held = pool_acquire(pool);
    assert_non_null(held);
    assert_null(pool_acquire(pool));
    assert_true(runs_each_task_once(held));
    assert_true(runs_each_task_once(NULL));
    pool_release(held);
    assert_ptr_equal(pool_acquire(pool), held);
    arena_destroy(arena);
}

static void a_forked_child_starts_its_own_workers(void **state) {
    (void)state;
    /* qemu-user 7.2 fails an assertion of its own when the child of a threaded process starts a thread. */
    if (getenv("PLANISH_TEST_EMULATED")) skip();
    Arena *arena = arena_create(test_arena());
    Pool *pool = pool_create(arena, THREADS);
    assert_true(runs_each_task_once(pool_acquire(pool)));
    pool_release(pool);

    const pid_t child = fork();
    if (!child) _exit(!runs_each_task_once(pool_acquire(pool)));
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    arena_destroy(arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(running_out_of_memory_is_an_error),
                                       cmocka_unit_test(allocations_are_aligned_and_apart),
                                       cmocka_unit_test(releasing_data_spares_its_neighbours),
                                       cmocka_unit_test(growing_buffers_are_recycled),
                                       cmocka_unit_test(the_tightest_quota_binds),
                                       cmocka_unit_test(one_caller_has_the_workers),
                                       cmocka_unit_test(a_forked_child_starts_its_own_workers)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
