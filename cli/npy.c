#include "npy.h"

#include "files.h"

#include <errno.h>
#include <sys/stat.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "only big-endian files are swapped");

static const char magic[] = "\x93NUMPY";
enum { MAGIC_SIZE = sizeof magic - 1, MAX_DIMS = 64, MAX_HEADER = 1 << 20 };

/* NumPy's letter for each type that it has. */
static const char kinds[] = {
    [PLANISH_FLOAT16] = 'f', [PLANISH_FLOAT32] = 'f',   [PLANISH_FLOAT64] = 'f',    [PLANISH_INT8] = 'i',
    [PLANISH_INT16] = 'i',   [PLANISH_INT32] = 'i',     [PLANISH_INT64] = 'i',      [PLANISH_UINT8] = 'u',
    [PLANISH_UINT16] = 'u',  [PLANISH_UINT32] = 'u',    [PLANISH_UINT64] = 'u',     [PLANISH_BOOL] = 'b',
    [PLANISH_STRING] = 'U',  [PLANISH_COMPLEX64] = 'c', [PLANISH_COMPLEX128] = 'c',
};

typedef struct {
    const char *path;
    planish_dtype dtype;
    char kind;
    size_t item_size;
    bool is_big_endian, is_fortran;
    int rank;
    int64_t *shape;
} Header;

static _Noreturn void refuse(const Header *header, const char *cause) {
    die(EXIT_FAILURE, "%s: %s", header->path, cause);
}

static char *read_bytes(const Header *header, FILE *file, size_t size) {
    struct stat status;
    /* Checked before allocating, so that a false header is not taken for a lack of memory. */
    const bool fits = fstat(fileno(file), &status) || !S_ISREG(status.st_mode) || size <= (size_t)status.st_size;
    char *bytes = fits ? allocate(size + 1, 1) : NULL;
    if (!bytes || fread(bytes, 1, size, file) != size) refuse(header, "the .npy file is cut short");
    return bytes;
}

/* The text of a key's value in the header, which is a Python dict. */
static const char *find_value(const Header *header, const char *text, const char *key) {
    const char *found = strstr(text, key);
    if (!found) refuse(header, format_text("the .npy header has no %s", key));
    found += strlen(key);
    return found + strspn(found, ": ");
}

static void parse_type(Header *header, const char *text) {
    if (text[0] != '\'' || !text[1] || !text[2] || text[2] == 'O')
        refuse(header, "it holds records or Python objects; expected numbers or strings");
    header->is_big_endian = text[1] == '>';
    header->kind = text[2];
    const size_t width = strtoul(text + 3, NULL, 10);
    header->item_size = header->kind == 'U' ? width * sizeof(uint32_t) : width;
    if ((header->kind == 'U' || header->kind == 'S') && width && width <= INT32_MAX) header->dtype = PLANISH_STRING;
    for (planish_dtype dtype = PLANISH_FLOAT32; dtype < sizeof kinds; dtype++)
        if (kinds[dtype] == header->kind && planish_dtype_size(dtype) == width) header->dtype = dtype;
    if (!header->dtype) refuse(header, format_text("no model takes elements of type %c%zu", header->kind, width));
}

static void parse_shape(Header *header, const char *text) {
    header->shape = allocate(MAX_DIMS, sizeof *header->shape);
    for (text += *text == '('; *text != ')'; text += strspn(text, "L, ")) {
        char *end;
        const int64_t size = strtoll(text, &end, 10);
        if (end == text || size < 0 || header->rank == MAX_DIMS) refuse(header, "the .npy header's shape is malformed");
        header->shape[header->rank++] = size;
        text = end;
    }
}

static void read_header(Header *header, FILE *file) {
    const int version = (unsigned char)read_bytes(header, file, 2)[0];
    if (version < 1 || version > 3) refuse(header, format_text("expected .npy version 1 to 3, not %d", version));
    uint32_t length = 0;
    const size_t length_size = version == 1 ? 2 : 4;
    memcpy(&length, read_bytes(header, file, length_size), length_size);
    if (length > MAX_HEADER) refuse(header, "the .npy header is too long");
    const char *text = read_bytes(header, file, length);
    parse_type(header, find_value(header, text, "'descr'"));
    header->is_fortran = *find_value(header, text, "'fortran_order'") == 'T';
    parse_shape(header, find_value(header, text, "'shape'"));
}

static size_t element_count(const Header *header) {
    int64_t bound = (int64_t)header->item_size;
    size_t count = 1;
    for (int i = 0; i < header->rank; i++) {
        if (header->shape[i] && __builtin_mul_overflow(bound, header->shape[i], &bound))
            refuse(header, "the .npy header's shape is too large");
        count *= (size_t)header->shape[i];
    }
    return count;
}

static void swap_bytes(const Header *header, char *data, size_t size) {
    if (header->kind == 'S') return;
    const size_t word = header->kind == 'U' ? sizeof(uint32_t) : header->item_size / (header->kind == 'c' ? 2 : 1);
    for (char *start = data; start < data + size; start += word)
        for (char *low = start, *high = start + word - 1; low < high; low++, high--) {
            const char byte = *low;
            *low = *high;
            *high = byte;
        }
}

static char *to_row_major(const Header *header, const char *data, size_t count) {
    char *result = allocate(count, header->item_size);
    for (size_t from = 0; from < count; from++) {
        size_t to = 0, rest = from;
        for (int i = 0; i < header->rank; i++) {
            const size_t size = (size_t)header->shape[i];
            to = to * size + rest % size;
            rest /= size;
        }
        memcpy(result + to * header->item_size, data + from * header->item_size, header->item_size);
    }
    return result;
}

/* Turns UTF-32 into UTF-8 where it lies, since that is never longer. Gives the new size. */
static size_t narrow_to_utf8(char *text, size_t size) {
    char *to = text;
    for (size_t i = 0; i < size; i += sizeof(uint32_t)) {
        uint32_t code;
        memcpy(&code, text + i, sizeof code);
        const int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
        *to++ = (char)(more ? 0xff80u >> more | code >> 6 * more : code);
        for (int j = more - 1; j >= 0; j--)
            *to++ = (char)(0x80 | (code >> 6 * j & 0x3f));
    }
    return (size_t)(to - text);
}

static planish_string *to_strings(const Header *header, char *data, size_t count) {
    planish_string *strings = allocate(count, sizeof *strings);
    for (size_t i = 0; i < count; i++, data += header->item_size) {
        size_t length = header->kind == 'U' ? narrow_to_utf8(data, header->item_size) : header->item_size;
        while (length && !data[length - 1])
            length--;
        strings[i] = (planish_string){data, length};
    }
    return strings;
}

bool npy_read(const char *path, planish_tensor *tensor) {
    Header header = {.path = path};
    FILE *file = fopen(path, "rb");
    if (!file) refuse(&header, strerror(errno));
    char start[MAGIC_SIZE];
    if (fread(start, 1, MAGIC_SIZE, file) != MAGIC_SIZE || memcmp(start, magic, MAGIC_SIZE) != 0) {
        fclose(file);
        if (has_extension(path, ".npz"))
            refuse(&header, "it is an archive of arrays; unzip it, and give each .npy file with its own -i");
        if (has_extension(path, ".npy")) refuse(&header, "it does not start as a .npy file does");
        return false;
    }
    read_header(&header, file);
    const size_t count = element_count(&header);
    char *data = read_bytes(&header, file, count * header.item_size);
    fclose(file);

    if (header.is_big_endian) swap_bytes(&header, data, count * header.item_size);
    if (header.is_fortran) data = to_row_major(&header, data, count);
    *tensor = (planish_tensor){header.dtype, header.rank, header.shape, data};
    if (header.dtype == PLANISH_STRING) tensor->data = to_strings(&header, data, count);
    return true;
}

/* Elements as a file holds them. */
typedef struct {
    const char *type;
    const void *data;
    size_t item_size;
} Elements;

static Elements widen_strings(const planish_string *strings, size_t count) {
    size_t width = 1; /* bytes, of which there are at least as many as characters */
    for (size_t i = 0; i < count; i++)
        if (strings[i].length > width) width = strings[i].length;
    int32_t *codes = allocate(count, width * sizeof *codes);
    for (size_t i = 0; i < count; i++) {
        int32_t *to = codes + i * width;
        for (const char *text = strings[i].data, *end = text + strings[i].length; text < end; to++)
            if ((*to = next_character(&text, end)) == NOT_UTF8) *to = 0xfffd;
    }
    return (Elements){format_text("<U%zu", width), codes, width * sizeof *codes};
}

static Elements file_elements(const planish_tensor *tensor, size_t count) {
    const planish_dtype dtype = tensor->dtype;
    const size_t size = planish_dtype_size(dtype);
    if (dtype == PLANISH_STRING) return widen_strings(tensor->data, count);
    if (dtype < sizeof kinds) return (Elements){format_text("<%c%zu", kinds[dtype], size), tensor->data, size};
    if (dtype == PLANISH_INT4 || dtype == PLANISH_INT2) return (Elements){"|i1", tensor->data, 1};
    if (dtype == PLANISH_UINT4 || dtype == PLANISH_UINT2) return (Elements){"|u1", tensor->data, 1};
    float *reals = allocate(count, sizeof *reals);
    for (size_t i = 0; i < count; i++)
        reals[i] = (float)planish_element_real(tensor, (int64_t)i);
    return (Elements){"<f4", reals, sizeof *reals};
}

static void write_header(FILE *file, const planish_tensor *tensor, const char *type) {
    enum { PREFIX_SIZE = MAGIC_SIZE + 4, ALIGNMENT = 64 };
    const char *dims = "";
    for (int i = 0; i < tensor->rank; i++)
        dims = format_text("%s%" PRId64 ",", dims, tensor->shape[i]);
    const char *text = format_text("{'descr': '%s', 'fortran_order': False, 'shape': (%s)}", type, dims);
    const int length = (PREFIX_SIZE + (int)strlen(text) + ALIGNMENT) / ALIGNMENT * ALIGNMENT - PREFIX_SIZE;
    fprintf(file, "%s%c%c%c%c%-*s\n", magic, 1, 0, length & 0xff, length >> 8, length - 1, text);
}

void npy_write(const char *path, const planish_tensor *tensor) {
    const size_t count = (size_t)planish_element_count(tensor);
    const Elements elements = file_elements(tensor, count);
    FILE *file = start_file(path);
    write_header(file, tensor, elements.type);
    if (count) fwrite(elements.data, elements.item_size, count, file);
    finish_file(file, path);
}
