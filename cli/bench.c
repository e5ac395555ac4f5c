/* planish bench */
#include "cli.h"
#include "table.h"

enum { FEWEST_RUNS = 3, TIMED_RUNS = 1 << 20, PROFILED_RUNS = 256 }; /* the last two are how many are remembered */

typedef struct {
    int64_t runs;
    double load_ms, first_ms, min_ms, p20_ms, median_ms;
} Timing;

/* One typical run: its steps in the order of execution, and their sums by kernel, the slowest first. */
typedef struct {
    double seconds;
    planish_step *steps, *kernels;
    int step_count, kernel_count;
} Breakdown;

static double timed_run_ms(const Job *job) {
    const double start = now_seconds();
    job_run(job);
    return (now_seconds() - start) * 1e3;
}

static int ascending(const void *left, const void *right) {
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Of a ring that holds the latest runs. Gives their number. */
static size_t sort_samples(double *samples, int64_t runs, int capacity) {
    const size_t count = (size_t)(runs < capacity ? runs : capacity);
    qsort(samples, count, sizeof *samples, ascending);
    return count;
}

static Timing measure(const Job *job, double seconds) {
    Timing timing = {.load_ms = job->load_seconds * 1e3, .first_ms = timed_run_ms(job)};
    for (const double warm = now_seconds() + seconds / 5; now_seconds() < warm;)
        job_run(job);
    double *samples = allocate(TIMED_RUNS, sizeof *samples);
    for (const double end = now_seconds() + seconds; timing.runs < FEWEST_RUNS || now_seconds() < end; timing.runs++)
        samples[timing.runs % TIMED_RUNS] = timed_run_ms(job);
    const size_t count = sort_samples(samples, timing.runs, TIMED_RUNS);
    timing.min_ms = samples[0];
    timing.p20_ms = samples[count / 5];
    timing.median_ms = samples[count / 2];
    return timing;
}

static void add_to_kernel(Breakdown *breakdown, const planish_step *step) {
    planish_step *sum = breakdown->kernels, *end = sum + breakdown->kernel_count;
    while (sum < end && (strcmp(sum->backend, step->backend) != 0 || strcmp(sum->kernel, step->kernel) != 0))
        sum++;
    if (sum == end) breakdown->kernel_count++;
    *sum = (planish_step){.backend = step->backend,
                          .kernel = step->kernel,
                          .calls = sum->calls + step->calls,
                          .seconds = sum->seconds + step->seconds,
                          .flops = sum->flops + step->flops};
}

static int slowest_first(const void *left, const void *right) {
    return ascending(&((const planish_step *)right)->seconds, &((const planish_step *)left)->seconds);
}

/* Runs once, and notes what that added to the time of each step. */
static void sample_steps(const Job *job, Breakdown *breakdown, double *samples) {
    job_run(job);
    for (int i = 0; i < breakdown->step_count; i++) {
        const planish_step *step = planish_profile_step(job->runner, i);
        samples[i] = step->seconds - breakdown->steps[i].seconds;
        breakdown->steps[i] = *step;
    }
}

/* In runs of its own, since reading the clock at every step would slow the timed ones. Each step gets its median, so
 * that one that happened to be interrupted does not look slow. */
static Breakdown profile(const Job *job, double seconds) {
    progress_show("profiling");
    planish_set_profiling(job->runner, true);
    job_run(job);
    Breakdown breakdown = {0};
    while (planish_profile_step(job->runner, breakdown.step_count))
        breakdown.step_count++;
    breakdown.steps = allocate((size_t)breakdown.step_count, sizeof(planish_step));
    breakdown.kernels = allocate((size_t)breakdown.step_count, sizeof(planish_step));
    for (int i = 0; i < breakdown.step_count; i++)
        breakdown.steps[i] = *planish_profile_step(job->runner, i);

    /* A row for each run, so that the few runs of a huge graph touch little memory. */
    double *samples = allocate((size_t)breakdown.step_count, sizeof(double[PROFILED_RUNS]));
    int64_t runs = 0;
    for (const double end = now_seconds() + seconds; runs < FEWEST_RUNS || now_seconds() < end; runs++)
        sample_steps(job, &breakdown, samples + runs % PROFILED_RUNS * breakdown.step_count);
    for (int i = 0; i < breakdown.step_count; i++) {
        planish_step *step = &breakdown.steps[i];
        double own[PROFILED_RUNS];
        for (int64_t run = 0; run < runs && run < PROFILED_RUNS; run++)
            own[run] = samples[run * breakdown.step_count + i];
        step->seconds = own[sort_samples(own, runs, PROFILED_RUNS) / 2];
        step->flops /= (double)(runs + 1);
        step->calls = (step->calls + runs) / (runs + 1);
        breakdown.seconds += step->seconds;
        add_to_kernel(&breakdown, step);
    }
    qsort(breakdown.kernels, (size_t)breakdown.kernel_count, sizeof(planish_step), slowest_first);
    return breakdown;
}

typedef struct {
    double ms, share, gflops;
} Rates;

static Rates rates(const Breakdown *breakdown, const planish_step *step) {
    if (step->seconds <= 0) return (Rates){0};
    return (Rates){step->seconds * 1e3, step->seconds / breakdown->seconds, step->flops / step->seconds * 1e-9};
}

static void add_rates(Table *table, const Breakdown *breakdown, const planish_step *step) {
    const Rates rate = rates(breakdown, step);
    table_add(table, "%.4f", rate.ms);
    table_add(table, "%.1f%%", rate.share * 100);
    table_add(table, "%s", rate.gflops > 0 ? format_text("%.1f", rate.gflops) : "-");
    table_add(table, "%" PRId64, step->calls);
    table_add(table, "%s/%s", step->backend, step->kernel);
}

#define RATE_HEADINGS ">ms", ">share", ">GFLOP/s", ">calls", "kernel"

static void print_breakdown(const Breakdown *breakdown) {
    Table steps = TABLE(RATE_HEADINGS, "output", "operators", "node"), kernels = TABLE(RATE_HEADINGS);
    for (const planish_step *step = breakdown->steps; step < breakdown->steps + breakdown->step_count; step++) {
        add_rates(&steps, breakdown, step);
        table_add(&steps, "%s", type_text(&step->output));
        table_add(&steps, "%s", step->ops);
        table_add(&steps, "%s", nodes_text(step->nodes));
    }
    for (int i = 0; i < breakdown->kernel_count; i++)
        add_rates(&kernels, breakdown, &breakdown->kernels[i]);
    puts(styled(stdout, BOLD, "steps, in order"));
    table_print(&steps);
    print_heading("kernels, the slowest first");
    table_print(&kernels);
    putchar('\n');
}

/* The times come last, where a long profile does not scroll them away. */
static void print_report(const Job *job, const Timing *timing, const Breakdown *breakdown) {
    if (breakdown->steps) print_breakdown(breakdown);
    printf("threads    %d\n", planish_model_summary(job->model)->threads);
    printf("load       %.2f ms\nfirst run  %.4f ms\n", timing->load_ms, timing->first_ms);
    printf("run        min %.4f ms, 20th percentile %.4f ms, median %.4f ms, over %" PRId64 " runs\n", timing->min_ms,
           timing->p20_ms, timing->median_ms, timing->runs);
}

static void put_step(json_object *row, const planish_step *step) {
    put_text(row, "name", step->name);
    put_names(row, "nodes", step->nodes);
    put_int(row, "region", step->region);
    put_text(row, "ops", step->ops);
    put_text(row, "output", type_text(&step->output));
}

static json_object *table_json(const Breakdown *breakdown, const planish_step *steps, int count) {
    json_object *table = json_object_new_array();
    for (const planish_step *step = steps; step < steps + count; step++) {
        json_object *row = append_object(table);
        const Rates rate = rates(breakdown, step);
        if (step->name) put_step(row, step);
        put_text(row, "backend", step->backend);
        put_text(row, "kernel", step->kernel);
        put_real(row, "ms", rate.ms);
        put_real(row, "share", rate.share);
        put_real(row, "gflops", rate.gflops);
        put_int(row, "calls", step->calls);
    }
    return table;
}

static json_object *report_json(const Job *job, const Timing *timing, const Breakdown *breakdown) {
    json_object *report = json_object_new_object();
    put_int(report, "threads", planish_model_summary(job->model)->threads);
    put_real(report, "load_ms", timing->load_ms);
    put_real(report, "first_ms", timing->first_ms);
    put_real(report, "min_ms", timing->min_ms);
    put_real(report, "p20_ms", timing->p20_ms);
    put_real(report, "median_ms", timing->median_ms);
    put_int(report, "runs", timing->runs);
    if (!breakdown->steps) return report;
    put(report, "steps", table_json(breakdown, breakdown->steps, breakdown->step_count));
    put(report, "kernels", table_json(breakdown, breakdown->kernels, breakdown->kernel_count));
    return report;
}

json_object *profile_json(const Job *job, double seconds) {
    const Timing timing = measure(job, seconds / 2);
    const Breakdown breakdown = profile(job, seconds / 2);
    return report_json(job, &timing, &breakdown);
}

void command_bench(const Arguments *arguments) {
    const Job job = job_start(arguments);
    progress_show("measuring");
    const Timing timing = measure(&job, arguments->seconds);
    const Breakdown breakdown = arguments->profile ? profile(&job, arguments->seconds) : (Breakdown){0};
    progress_hide();
    if (arguments->json)
        print_json(report_json(&job, &timing, &breakdown));
    else
        print_report(&job, &timing, &breakdown);
    job_finish(&job);
}
