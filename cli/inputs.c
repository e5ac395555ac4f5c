/* Inputs from files, or from a seed. */
#include "cli.h"
#include "npy.h"

#include <unistd.h>

static bool is_given(const planish_tensor *input) { return input->dtype != PLANISH_UNKNOWN; }

static void *copy_of(const void *data, size_t count, size_t size) {
    void *copy = allocate(count, size);
    return count ? memcpy(copy, data, count * size) : copy;
}

static planish_tensor read_proto(const char *path, const char **name) {
    planish_tensor_file *file;
    planish_error error;
    const planish_status status = planish_read_tensor(path, &file, &error);
    if (status == PLANISH_ERROR_MODEL)
        die(EXIT_FAILURE, "%s; an input must be a .npy or an ONNX .pb file", error.message);
    check(status, &error);
    planish_tensor tensor = file->tensor;
    const size_t count = (size_t)planish_element_count(&tensor);
    void *data = copy_of(tensor.data, count, planish_dtype_size(tensor.dtype));
    planish_string *strings = data;
    for (size_t i = 0; tensor.dtype == PLANISH_STRING && i < count; i++)
        strings[i].data = copy_of(strings[i].data, strings[i].length, 1);
    tensor.data = data;
    tensor.shape = copy_of(tensor.shape, (size_t)tensor.rank, sizeof *tensor.shape);
    *name = format_text("%s", file->name);
    planish_tensor_file_free(file);
    return tensor;
}

/* Splits [NAME=]FILE, in which either part may hold "=". Gives the input's index, or -1 if it is not named. */
static int split_argument(const planish_model *model, const char *argument, const char **path) {
    *path = argument;
    const char *first = strchr(argument, '=');
    int index = -1;
    for (const char *equals = first; equals; equals = strchr(equals + 1, '='))
        if (!planish_find_input(model, format_text("%.*s", (int)(equals - argument), argument), &index, NULL))
            return *path = equals + 1, index;
    if (first && access(argument, F_OK)) {
        planish_error error;
        check(planish_find_input(model, format_text("%.*s", (int)(first - argument), argument), &index, &error),
              &error);
    }
    return -1;
}

static void assign_next(Job *job, const char *path, const planish_tensor *tensor) {
    for (int i = 0; i < job->input_count; i++)
        if (!is_given(&job->inputs[i]) && !planish_model_input(job->model, i)->has_default) {
            job->inputs[i] = *tensor;
            return;
        }
    die(EXIT_FAILURE, "%s: the model has no input left for it", path);
}

void read_inputs(Job *job, const char *const *files, int count) {
    planish_tensor *unnamed = allocate((size_t)count, sizeof *unnamed);
    for (int i = 0; i < count; i++) {
        const char *path, *own_name = NULL;
        int index = split_argument(job->model, files[i], &path);
        planish_tensor tensor;
        if (!npy_read(path, &tensor)) tensor = read_proto(path, &own_name);
        if (index < 0 && (!own_name || planish_find_input(job->model, own_name, &index, NULL)))
            unnamed[i] = tensor;
        else if (is_given(&job->inputs[index]))
            die(EXIT_USAGE, "input '%s' is given twice", planish_model_input(job->model, index)->name);
        else
            job->inputs[index] = tensor;
    }
    for (int i = 0; i < count; i++)
        if (is_given(&unnamed[i])) assign_next(job, files[i], &unnamed[i]);
}

/* Floats lie in [0, 1). Integers are 0 or 1, which any table of tokens holds, and start with 1, so that no mask is
 * empty. */
static void seed_element(planish_dtype dtype, void *data, int64_t i, uint32_t bits) {
    const bool flag = i == 0 || bits >> 31;
    const float unit = (float)(bits >> 8) * 0x1p-24f;
    switch (dtype) {
    case PLANISH_FLOAT32: ((float *)data)[i] = unit; break;
    case PLANISH_FLOAT64: ((double *)data)[i] = unit; break;
    case PLANISH_COMPLEX64: ((float *)data)[2 * i] = unit; break;
    case PLANISH_COMPLEX128: ((double *)data)[2 * i] = unit; break;
    case PLANISH_FLOAT16: ((uint16_t *)data)[i] = (uint16_t)(0x2c00 + (bits >> 20)); break;
    case PLANISH_BFLOAT16: ((uint16_t *)data)[i] = (uint16_t)(0x3d80 + (bits >> 23)); break;
    case PLANISH_STRING: ((planish_string *)data)[i] = (planish_string){flag ? "1" : "0", 1}; break;
    case PLANISH_INT16:
    case PLANISH_UINT16: ((uint16_t *)data)[i] = flag; break;
    case PLANISH_INT32:
    case PLANISH_UINT32: ((uint32_t *)data)[i] = flag; break;
    case PLANISH_INT64:
    case PLANISH_UINT64: ((uint64_t *)data)[i] = flag; break;
    default: ((uint8_t *)data)[i] = flag;
    }
}

static planish_tensor seed_tensor(Job *job, const planish_port *port, uint64_t *state) {
    if (!port->dtype) die(EXIT_FAILURE, "input '%s' has no declared type; give it with -i", port->name);
    const int rank = port->rank < 0 ? 1 : port->rank;
    int64_t *shape = allocate((size_t)rank, sizeof *shape), count = 1;
    bool is_guessed = false;
    for (int i = 0; i < rank; i++) {
        const bool is_fixed = port->rank > 0 && port->shape[i] >= 0;
        is_guessed |= !is_fixed;
        shape[i] = is_fixed ? port->shape[i] : 1;
        if (__builtin_mul_overflow(count, shape[i], &count))
            die(EXIT_FAILURE, "input '%s' is %s, which is too large", port->name, port->type);
    }
    void *data = allocate((size_t)count, planish_dtype_size(port->dtype));
    for (int64_t i = 0; i < count; i++) {
        *state = *state * 6364136223846793005u + 1442695040888963407u;
        seed_element(port->dtype, data, i, (uint32_t)(*state >> 32));
    }
    const planish_tensor tensor = {port->dtype, rank, shape, data};
    if (is_guessed)
        note("input '%s' is %s; using %s, which --shape can change", port->name, port->type, type_text(&tensor));
    job->guessed_shapes |= is_guessed;
    return tensor;
}

void seed_inputs(Job *job) {
    static const int64_t one = 1;
    uint64_t state = 0;
    for (int i = 0; i < job->input_count; i++) {
        const planish_port *port = planish_model_input(job->model, i);
        if (port->has_default || port->is_optional) continue;
        job->inputs[i] = seed_tensor(job, port, &state);
        if (port->is_sequence)
            job->inputs[i] = (planish_tensor){port->dtype, 1, &one, copy_of(&job->inputs[i], 1, sizeof(planish_tensor)),
                                              PLANISH_SEQUENCE};
    }
    if (job->input_count) note("no -i was given, so the inputs are seeded random values");
}
