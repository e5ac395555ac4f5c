/* planish run */
#include "cli.h"
#include "npy.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <sys/stat.h>

enum { MOST_SHOWN = 12, LONGEST_STEM = 120, LONGEST_CHARACTER = 4 };

typedef struct {
    const char *folder; /* NULL if nothing is saved */
    json_object *taken; /* for each file name so far, how often it was wanted */
} Saver;

static void make_folders(const char *folder) {
    char *path = format_text("%s/", folder);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (mkdir(path, 0777) && errno != EEXIST) die(EXIT_FAILURE, "cannot make %s: %s", path, strerror(errno));
    }
}

/* Keeps letters of any script, and makes an underscore of whatever a path, a shell or a terminal would act on. */
static const char *file_stem(const char *name) {
    char *stem = allocate(LONGEST_STEM + LONGEST_CHARACTER, 1), *to = stem;
    for (const char *end = name + strlen(name); name < end && to < stem + LONGEST_STEM;) {
        const char *start = name;
        const int32_t code = next_character(&name, end);
        const bool is_plain =
            code > 0x7f ? !is_obeyed(code) : code != NOT_UTF8 && (isalnum(code) || (to > stem && strchr(".-", code)));
        to = is_plain ? mempcpy(to, start, (size_t)(name - start)) : mempcpy(to, "_", 1);
    }
    return *stem ? stem : "output";
}

/* Writes the tensor to a file of its own within the folder, whatever its name holds. Gives the path, or NULL. */
static const char *save(const Saver *saver, const char *name, const planish_tensor *tensor) {
    if (!saver->folder) return NULL;
    const char *stem = file_stem(name), *file = stem;
    json_object *uses = json_object_object_get(saver->taken, stem);
    while (json_object_object_get(saver->taken, file)) {
        json_object_int_inc(uses, 1);
        file = format_text("%s-%d", stem, json_object_get_int(uses));
    }
    put_int(saver->taken, file, 1);
    const char *path = format_text("%s/%s.npy", saver->folder, file);
    npy_write(path, tensor);
    return path;
}

static bool is_complex(planish_dtype dtype) { return dtype == PLANISH_COMPLEX64 || dtype == PLANISH_COMPLEX128; }

/* Complex numbers are shown as pairs of reals. */
static planish_tensor shown_elements(const planish_tensor *tensor, int64_t *count) {
    *count = planish_element_count(tensor) * (is_complex(tensor->dtype) ? 2 : 1);
    const planish_dtype part = tensor->dtype == PLANISH_COMPLEX64 ? PLANISH_FLOAT32 : PLANISH_FLOAT64;
    return (planish_tensor){is_complex(tensor->dtype) ? part : tensor->dtype, 1, count, tensor->data};
}

static void print_quoted(const char *text, size_t length) {
    json_object *string = json_object_new_string_len(text, (int)length);
    fputs(safe_json(string, JSON_C_TO_STRING_PLAIN), stdout);
    json_object_put(string);
}

static void print_element(const planish_tensor *tensor, int64_t i, int digits, bool for_json) {
    const double real = planish_element_real(tensor, i);
    switch (tensor->dtype) {
    case PLANISH_STRING: {
        const planish_string *string = (const planish_string *)tensor->data + i;
        print_quoted(string->data, string->length);
        break;
    }
    case PLANISH_BOOL: fputs(real != 0 ? "true" : "false", stdout); break;
    case PLANISH_INT64: printf("%" PRId64, ((const int64_t *)tensor->data)[i]); break;
    case PLANISH_UINT64: printf("%" PRIu64, ((const uint64_t *)tensor->data)[i]); break;
    case PLANISH_INT32:
    case PLANISH_UINT32: printf("%" PRId64, (int64_t)real); break;
    default:
        if (isfinite(real))
            printf("%.*g", digits, real);
        else
            printf(for_json ? "\"%s\"" : "%s", nonfinite_text(real));
    }
}

static void print_extremes(const planish_tensor *tensor, int64_t count) {
    double low = NAN, high = NAN;
    int64_t high_index = 0, nans = 0;
    for (int64_t i = 0; i < count; i++) {
        const double real = planish_element_real(tensor, i);
        nans += isnan(real) != 0;
        if (real < low || isnan(low)) low = real;
        if (real > high || isnan(high)) high = real, high_index = i;
    }
    printf("  min %g, max %g at index %" PRId64 "%s\n", low, high, high_index,
           nans ? format_text(", %" PRId64 " NaN", nans) : "");
}

static void print_values(const planish_tensor *tensor) {
    int64_t count;
    const planish_tensor elements = shown_elements(tensor, &count);
    for (int64_t i = 0; i < count && i < MOST_SHOWN; i++) {
        fputs(i ? " " : "  ", stdout);
        print_element(&elements, i, 5, false);
    }
    if (count) puts(count > MOST_SHOWN ? " ..." : "");
    if (count > 1 && tensor->dtype != PLANISH_STRING && !is_complex(tensor->dtype)) print_extremes(tensor, count);
}

static const char *item_name(const char *name, int64_t index) { return format_text("%s.%" PRId64, name, index); }

static void print_output(const Saver *saver, const char *name, const planish_tensor *tensor) {
    const char *path = tensor->kind == PLANISH_DENSE ? save(saver, name, tensor) : NULL;
    printf("%s: %s%s\n", styled(stdout, BOLD, safe(name)), type_text(tensor),
           path ? format_text(" -> %s", safe(path)) : "");
    if (tensor->kind == PLANISH_DENSE && !path) print_values(tensor);
    for (int64_t i = 0; tensor->kind == PLANISH_SEQUENCE && i < tensor->shape[0]; i++)
        print_output(saver, item_name(name, i), (const planish_tensor *)tensor->data + i);
}

static void print_dense_json(const char *path, const planish_tensor *tensor) {
    printf(", \"dtype\": \"%s\", \"shape\": [", planish_dtype_name(tensor->dtype));
    for (int i = 0; i < tensor->rank; i++)
        printf("%s%" PRId64, i ? ", " : "", tensor->shape[i]);
    if (path) {
        fputs("], \"file\": ", stdout);
        print_quoted(path, strlen(path));
        return;
    }
    int64_t count;
    const planish_tensor elements = shown_elements(tensor, &count);
    fputs("], \"values\": [", stdout);
    for (int64_t i = 0; i < count; i++) {
        if (i) fputs_unlocked(", ", stdout);
        print_element(&elements, i, elements.dtype == PLANISH_FLOAT64 ? 17 : 9, true);
    }
    putchar(']');
}

/* Printed as it goes: json-c's tree would take 150 bytes for each element. */
static void print_output_json(const Saver *saver, const char *name, const planish_tensor *tensor, bool is_first) {
    const char *path = tensor->kind == PLANISH_DENSE ? save(saver, name, tensor) : NULL;
    printf("%s\n  {\"name\": ", is_first ? "" : ",");
    print_quoted(name, strlen(name));
    if (tensor->kind == PLANISH_DENSE) print_dense_json(path, tensor);
    if (tensor->kind == PLANISH_SEQUENCE) {
        fputs(", \"items\": [", stdout);
        for (int64_t i = 0; i < tensor->shape[0]; i++)
            print_output_json(saver, item_name(name, i), (const planish_tensor *)tensor->data + i, !i);
        putchar(']');
    }
    putchar('}');
}

void command_run(const Arguments *arguments) {
    if (arguments->output_folder && !*arguments->output_folder) die(EXIT_USAGE, "-o needs a folder");
    const Job job = job_start(arguments);
    job_run(&job);
    progress_hide();

    const Saver saver = {arguments->output_folder, json_object_new_object()};
    if (saver.folder) make_folders(saver.folder);
    if (arguments->json) fputs("{\"outputs\": [", stdout);
    const planish_port *port;
    for (int i = 0; (port = planish_model_output(job.model, i)); i++) {
        if (arguments->json)
            print_output_json(&saver, port->name, planish_result(job.runner, i), !i);
        else
            print_output(&saver, port->name, planish_result(job.runner, i));
    }
    if (arguments->json) puts("\n]}");
    json_object_put(saver.taken);
    job_finish(&job);
}
