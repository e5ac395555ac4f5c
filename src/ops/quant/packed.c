/* DequantizePacked: the block formats of GGUF, apart from the seven IQ ones that index large codebooks.
 * Each is a formula for element i of a block. The f32 steps and their order are part of the format. */
#include "ops/ops.h"
#include "ops/shape/operands.h"

#include <math.h>

enum { MAX_BLOCK = 256 };

/* A block, with the scale and the offset that it holds for all its elements. */
typedef struct {
    const uint8_t *bytes;
    float scale, offset;
} Block;

/* Fields of `bits` bits lie in rows of `width` bytes: a row gives the lowest field of each byte, then the next. */
static inline int field(const uint8_t *bytes, int bits, int width, int i) {
    const int per_byte = 8 / bits;
    return bytes[i / (width * per_byte) * width + i % width] >> (i / width % per_byte * bits) & ((1 << bits) - 1);
}

static inline int five_bits(const uint8_t *bytes, int i) {
    return field(bytes, 1, 1, i) << 4 | field(bytes + 4, 4, 16, i);
}

/* Q4_K and Q5_K squeeze a 6-bit scale (0) and offset (1) for each of 8 groups into 12 bytes. */
static inline float group_factor(const uint8_t *bytes, int group, int which) {
    const int early = bytes[4 * which + group % 4];
    return (float)(group < 4 ? early & 63 : early >> 6 << 4 | field(bytes + 8, 4, 4, 4 * which + group % 4));
}

static inline float grouped(Block b, int i, int code) {
    return b.scale * group_factor(b.bytes + 4, i / 32, 0) * (float)code -
           b.offset * group_factor(b.bytes + 4, i / 32, 1);
}

static const float nonlinear_levels[16] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
static const float doubled_fp4[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

static float q1_0(Block b, int i) { return field(b.bytes + 2, 1, 1, i) ? b.scale : -b.scale; }
static float q2_0(Block b, int i) { return b.scale * (float)(field(b.bytes + 2, 2, 1, i) - 1); }
static float q4_0(Block b, int i) { return b.scale * (float)(field(b.bytes + 2, 4, 16, i) - 8); }
static float q4_1(Block b, int i) { return b.scale * (float)field(b.bytes + 4, 4, 16, i) + b.offset; }
static float q5_0(Block b, int i) { return b.scale * (float)(five_bits(b.bytes + 2, i) - 16); }
static float q5_1(Block b, int i) { return b.scale * (float)five_bits(b.bytes + 4, i) + b.offset; }
static float q8_0(Block b, int i) { return b.scale * (float)(int8_t)b.bytes[2 + i]; }
static float q8_1(Block b, int i) { return b.scale * (float)(int8_t)b.bytes[4 + i]; }
static float q4_k(Block b, int i) { return grouped(b, i, field(b.bytes + 16, 4, 32, i)); }
static float q5_k(Block b, int i) {
    return grouped(b, i, field(b.bytes + 16, 1, 32, i) << 4 | field(b.bytes + 48, 4, 32, i));
}
static float iq4_nl(Block b, int i) { return b.scale * nonlinear_levels[field(b.bytes + 2, 4, 16, i)]; }
static float tq2_0(Block b, int i) { return b.scale * (float)(field(b.bytes, 2, 32, i) - 1); }
static float mxfp4(Block b, int i) { return ldexpf(doubled_fp4[field(b.bytes + 1, 4, 16, i)], b.bytes[0] - 128); }

static float q2_k(Block b, int i) {
    const int factors = b.bytes[i / 16];
    return b.scale * (float)(factors & 15) * (float)field(b.bytes + 16, 2, 32, i) - b.offset * (float)(factors >> 4);
}

static float q3_k(Block b, int i) {
    const int factor = field(b.bytes + 104, 2, 4, i / 16) << 4 | field(b.bytes + 96, 4, 8, i / 16);
    const int code = field(b.bytes, 1, 32, i) << 2 | field(b.bytes + 32, 2, 32, i);
    return b.scale * (float)(factor - 32) * (float)(code - 4);
}

static float q6_k(Block b, int i) {
    const int code = field(b.bytes + 128, 2, 32, i) << 4 | field(b.bytes, 4, 64, i);
    return b.scale * (float)(int8_t)b.bytes[192 + i / 16] * (float)(code - 32);
}

static float q8_k(Block b, int i) {
    memcpy(&b.scale, b.bytes, sizeof b.scale);
    return q8_1(b, i);
}

static float iq4_xs(Block b, int i) {
    const int factor = field(b.bytes + 2, 2, 1, i / 32) << 4 | field(b.bytes + 4, 4, 1, i / 32);
    return b.scale * (float)(factor - 32) * nonlinear_levels[field(b.bytes + 8, 4, 16, i)];
}

/* A byte is a fraction of 256, whose leading digits in base 3 are the codes. The rows have 32, 16 and 4 bytes. */
static float tq1_0(Block b, int i) {
    static const int powers[] = {1, 3, 9, 27, 81};
    const int row = i < 160 ? 0 : i < 240 ? 32 : 48, width = i < 160 ? 32 : i < 240 ? 16 : 4, place = i - 5 * row;
    const int fraction = b.bytes[row + place % width] * powers[place / width] % 256;
    return b.scale * (float)((fraction * 3 >> 8) - 1);
}

/* The scales are e4m3 without a sign, in which only the code 127 is not a number; it counts as 0. */
static float nvfp4(Block b, int i) {
    const int code = b.bytes[i / 16], exponent = code >> 3 & 15, mantissa = code & 7;
    const float scale = code == 127 ? 0
                        : exponent  ? ldexpf((float)(8 + mantissa), exponent - 11)
                                    : ldexpf((float)mantissa, -10);
    return scale * doubled_fp4[field(b.bytes + 4, 4, 8, i)];
}

typedef struct {
    const char *name;
    int elements, bytes;
    int halves; /* where the f16 scale lies, and after it the offset, in a format that has them */
    float (*element)(Block block, int i);
} Format;

#define FORMAT(name, elements, bytes, halves)                                                                          \
    { "gguf:" #name, elements, bytes, halves, name }
static const Format formats[] = {
    FORMAT(q1_0, 128, 18, 0),    FORMAT(q2_0, 64, 18, 0),     FORMAT(q4_0, 32, 18, 0),   FORMAT(q4_1, 32, 20, 0),
    FORMAT(q5_0, 32, 22, 0),     FORMAT(q5_1, 32, 24, 0),     FORMAT(q8_0, 32, 34, 0),   FORMAT(q8_1, 32, 36, 0),
    FORMAT(q2_k, 256, 84, 80),   FORMAT(q3_k, 256, 110, 108), FORMAT(q4_k, 256, 144, 0), FORMAT(q5_k, 256, 176, 0),
    FORMAT(q6_k, 256, 210, 208), FORMAT(q8_k, 256, 292, 0),   FORMAT(iq4_nl, 32, 18, 0), FORMAT(iq4_xs, 256, 136, 0),
    FORMAT(tq1_0, 256, 54, 52),  FORMAT(tq2_0, 256, 66, 64),  FORMAT(mxfp4, 32, 17, 0),  FORMAT(nvfp4, 64, 36, 0),
};

static Status find_format(Diag *diag, Attrs attrs, const Format **format) {
    const char *name = attr_string(attrs, "format", "");
    for (*format = formats; *format < formats + COUNT_OF(formats); ++*format)
        if (same_text((*format)->name, name)) return OK;
    return fail_as(ERROR_UNSUPPORTED, diag, "the format '%s' is not supported", name);
}

static Status packed_infer(InferCtx *c) {
    const Format *format;
    TRY(find_format(c->diag, c->attrs, &format));
    DType dtype;
    TRY(attr_dtype(c->diag, c->attrs, "output_dtype", DT_F32, FLOAT_TYPES, &dtype));
    const Ints sizes = attr_ints(c->attrs, "shape");
    Shape shape = SCALAR_SHAPE;
    TRY(shape_splice(c->diag, &shape, 0, 0, sizes));
    Tensor y;
    TRY(tensor_describe(c->diag, dtype, &shape, &y));
    if (!shape.rank || shape.dims[shape.rank - 1] % format->elements)
        return fail(c->diag, "the rows of shape %s are not whole blocks of %d", shape_text(&shape).text,
                    format->elements);
    c->out[0] = tensor_type(y.dtype, shape);
    return check_shape(c, 0, "x", &SHAPE(y.count / format->elements * format->bytes));
}

static Status packed_eval(EvalCtx *c) {
    const Format *format;
    TRY(find_format(c->diag, c->attrs, &format));
    const Tensor *y = &c->out[0];
    const uint8_t *bytes = c->in[0]->data;
    for (int64_t done = 0; done < y->count; done += format->elements, bytes += format->bytes) {
        double halves[2] = {0}, elements[MAX_BLOCK];
        load_reals(DT_F16, bytes + format->halves, 1, min_i64((format->bytes - format->halves) / 2, 2), halves);
        const Block block = {bytes, (float)halves[0], (float)halves[1]};
        for (int i = 0; i < format->elements; i++)
            elements[i] = format->element(block, i);
        store_reals(y->dtype, tensor_at(y, done), format->elements, elements);
    }
    return OK;
}

const OpDef op_DequantizePacked = {.name = "DequantizePacked",
                                   .signature = "u8 -> _",
                                   .attrs = "format:s! output_dtype:i shape:I!",
                                   .infer = packed_infer,
                                   .eval = packed_eval};
