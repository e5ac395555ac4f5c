/* planish bench */
#include "cli.h"

enum { FEWEST_RUNS = 3, MOST_SAMPLES = 1 << 20 };

typedef struct {
    int64_t runs;
    double load_ms, first_ms, min_ms, p20_ms, median_ms;
} Timing;

/* Steps in the order of execution, and their sums by kernel, the slowest first. */
typedef struct {
    int64_t runs;
    double seconds;
    planish_step *steps, *kernels;
    int step_count, kernel_count;
} Breakdown;

static int64_t run_for(const Job *job, double seconds, int64_t fewest) {
    int64_t runs = 0;
    for (const double end = now_seconds() + seconds; runs < fewest || now_seconds() < end; runs++)
        job_run(job);
    return runs;
}

static double timed_run_ms(const Job *job) {
    const double start = now_seconds();
    job_run(job);
    return (now_seconds() - start) * 1e3;
}

static int ascending(const void *left, const void *right) {
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static Timing measure(const Job *job, double seconds) {
    Timing timing = {.load_ms = job->load_seconds * 1e3, .first_ms = timed_run_ms(job)};
    run_for(job, seconds / 5, 1);
    double *samples = allocate(MOST_SAMPLES, sizeof *samples); /* of the latest runs */
    for (const double end = now_seconds() + seconds; timing.runs < FEWEST_RUNS || now_seconds() < end; timing.runs++)
        samples[timing.runs % MOST_SAMPLES] = timed_run_ms(job);
    const size_t count = timing.runs < MOST_SAMPLES ? (size_t)timing.runs : MOST_SAMPLES;
    qsort(samples, count, sizeof *samples, ascending);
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

/* In runs of its own, since reading the clock at every step would slow the timed ones. */
static Breakdown profile(const Job *job, double seconds) {
    planish_set_profiling(job->runner, true);
    Breakdown breakdown = {.runs = run_for(job, seconds, FEWEST_RUNS)};
    while (planish_profile_step(job->runner, breakdown.step_count))
        breakdown.step_count++;
    breakdown.steps = allocate((size_t)breakdown.step_count, sizeof(planish_step));
    breakdown.kernels = allocate((size_t)breakdown.step_count, sizeof(planish_step));
    for (int i = 0; i < breakdown.step_count; i++) {
        breakdown.steps[i] = *planish_profile_step(job->runner, i);
        breakdown.seconds += breakdown.steps[i].seconds;
        add_to_kernel(&breakdown, &breakdown.steps[i]);
    }
    qsort(breakdown.kernels, (size_t)breakdown.kernel_count, sizeof(planish_step), slowest_first);
    return breakdown;
}

typedef struct {
    double ms, share, gflops, calls; /* per run */
} Rates;

static Rates rates(const Breakdown *breakdown, const planish_step *step) {
    const double runs = (double)breakdown->runs;
    if (step->seconds <= 0) return (Rates){.calls = (double)step->calls / runs};
    return (Rates){step->seconds * 1e3 / runs, step->seconds / breakdown->seconds, step->flops / step->seconds * 1e-9,
                   (double)step->calls / runs};
}

static void print_table(const Breakdown *breakdown, const planish_step *steps, int count, const char *last_heading) {
    int width = (int)strlen("kernel");
    for (int i = 0; i < count; i++)
        if ((int)strlen(steps[i].kernel) > width) width = (int)strlen(steps[i].kernel);
    printf("\n%10s %6s %8s  %-9s  %-*s  %s\n", "ms", "share", "GFLOP/s", "back end", width, "kernel", last_heading);
    for (const planish_step *step = steps; step < steps + count; step++) {
        const Rates rate = rates(breakdown, step);
        printf("%10.4f %5.1f%% %8s  %-9s  %-*s  ", rate.ms, rate.share * 100,
               rate.gflops > 0 ? format_text("%.1f", rate.gflops) : "-", step->backend, width, safe(step->kernel));
        if (step->name)
            printf("%s%s(%s)\n", safe(step->name), *step->name ? " " : "", safe(step->ops));
        else
            printf("%g\n", rate.calls);
    }
}

static void print_report(const Timing *timing, const Breakdown *breakdown) {
    printf("load       %.2f ms\nfirst run  %.4f ms\n", timing->load_ms, timing->first_ms);
    printf("run        min %.4f ms, 20th percentile %.4f ms, median %.4f ms, over %" PRId64 " runs\n", timing->min_ms,
           timing->p20_ms, timing->median_ms, timing->runs);
    if (!breakdown->runs) return;
    print_table(breakdown, breakdown->steps, breakdown->step_count, "node");
    print_table(breakdown, breakdown->kernels, breakdown->kernel_count, "calls");
}

static json_object *table_json(const Breakdown *breakdown, const planish_step *steps, int count) {
    json_object *table = json_object_new_array();
    for (const planish_step *step = steps; step < steps + count; step++) {
        json_object *row = append_object(table);
        const Rates rate = rates(breakdown, step);
        if (step->name) {
            put_text(row, "name", step->name);
            put_text(row, "ops", step->ops);
        }
        put_text(row, "backend", step->backend);
        put_text(row, "kernel", step->kernel);
        put_real(row, "ms", rate.ms);
        put_real(row, "share", rate.share);
        put_real(row, "gflops", rate.gflops);
        put_real(row, "calls", rate.calls);
    }
    return table;
}

static json_object *report_json(const Timing *timing, const Breakdown *breakdown) {
    json_object *report = json_object_new_object();
    put_real(report, "load_ms", timing->load_ms);
    put_real(report, "first_ms", timing->first_ms);
    put_real(report, "min_ms", timing->min_ms);
    put_real(report, "p20_ms", timing->p20_ms);
    put_real(report, "median_ms", timing->median_ms);
    put_int(report, "runs", timing->runs);
    if (!breakdown->runs) return report;
    put(report, "steps", table_json(breakdown, breakdown->steps, breakdown->step_count));
    put(report, "kernels", table_json(breakdown, breakdown->kernels, breakdown->kernel_count));
    return report;
}

void command_bench(const Arguments *arguments) {
    const Job job = job_start(arguments);
    const Timing timing = measure(&job, arguments->seconds);
    const Breakdown breakdown = arguments->profile ? profile(&job, arguments->seconds) : (Breakdown){0};
    if (arguments->json)
        print_json(report_json(&timing, &breakdown));
    else
        print_report(&timing, &breakdown);
    job_finish(&job);
}
