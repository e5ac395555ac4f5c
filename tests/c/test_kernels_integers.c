/* Quantized models against the reference back end. Where floats take part, scales are powers of two and sums are small,
 * so that every order of the arithmetic gives the same bits. */
#include "support/draw.h"

#include <math.h>

typedef struct {
    const char *name;
    int lowest;
} Byte;

static Byte draw_byte(void) { return DRAW_FROM(Byte, {"u8", 0}, {"i8", -128}); }

/* Within `spread` of the middle of the range. */
static const char *draw_codes(Byte type, const char *dims, int spread) {
    return format_text("random(%s%s, %d, %d)", type.name, dims, type.lowest + 128 - spread, type.lowest + 128 + spread);
}

static const char *draw_coding(Byte type, int exponent) {
    return format_text("f32[]{%.17g}, %s", ldexp(1, exponent), draw_codes(type, "[]", 40));
}

static const char *draw_input(const char *name, Byte type, const Shape *shape, int spread) {
    return format_text("%s: %s%s = %s", name, type.name, dims_text(shape), draw_codes(type, dims_text(shape), spread));
}

typedef struct {
    Shape x, w;
    const char *op, *attrs;
    int output_axis; /* of the weights */
} Layer;

static Layer draw_convolution(bool is_depthwise) {
    const int rank = is_depthwise ? DRAW_FROM(int, 1, 2, 2, 2) : DRAW_FROM(int, 1, 2, 2, 2, 3);
    const int groups = is_depthwise ? 1 + draw_size(one_in(6) ? 300 : 70) : one_in(4) ? draw(2, 4) : 1;
    const int most = groups > 1 || rank == 3 ? 12 : 70, dilation = one_in(4) ? 2 : 1,
              kernel = draw(1, rank == 3 ? 2 : 5);
    const int in = is_depthwise ? 1 : draw_size(most / 2), out = is_depthwise ? 1 : draw_size(most);
    Layer layer = {{rank + 2, {one_in(30) ? 0 : draw(1, 2), in * groups}}, {rank + 2, {out * groups, in}}, "Conv"};
    for (int i = 2; i < rank + 2; i++) {
        layer.w.dims[i] = one_in(4) ? draw(1, 3) : kernel;
        layer.x.dims[i] = layer.w.dims[i] * dilation + draw(0, rank == 1 ? 150 : 24 / rank);
    }
    layer.attrs = format_text("<group=%d, strides=%s, dilations=%s, pads=%s>", groups, draw_list(rank, 1, draw(1, 3)),
                              draw_list(rank, 1, dilation), draw_list(2 * rank, 0, one_in(3) ? 0 : 2));
    return layer;
}

static Layer draw_layer(void) {
    if (!one_in(3)) return draw_convolution(one_in(2));
    Layer layer = {draw_shape(draw(1, 3), 100), .op = "MatMul", .attrs = "", .output_axis = 1};
    if (one_in(8)) layer.x = SHAPE(draw(700, 900), draw(1, 9));
    layer.w = SHAPE(layer.x.dims[layer.x.rank - 1], draw_size(140));
    return layer;
}

static const char *channel_dims(const Layer *layer) {
    return format_text("[%d]", (int)layer->w.dims[layer->output_axis]);
}

static const char *draw_weight_zero(Byte type, const char *dims) {
    return one_in(2) ? format_text("%s%s{%d}", type.name, dims, type.lowest + 128) : draw_codes(type, dims, 5);
}

static const char *kernel_for(const Layer *layer) {
    return shape_span(&layer->w, 0, layer->w.rank) && layer->w.dims[1] > 1 ? "cpu/integer" : NULL;
}

static DrawnModel draw_exact(void) {
    const Layer layer = draw_layer();
    const Byte x = draw_byte(), w = draw_byte();
    const char *inputs = draw_input("x", x, &layer.x, 128), *weights = draw_codes(w, dims_text(&layer.w), 128),
               *dims = one_in(2) ? "[]" : channel_dims(&layer), *zero = draw_weight_zero(w, dims);
    if (one_in(3))
        return (DrawnModel){format_text("(%s, zero: %s[] = %s) return %sInteger%s(x, %s, %s, %s)", inputs, x.name,
                                        draw_codes(x, "[]", 128), layer.op, layer.attrs, weights, ANY_TEXT("zero", "_"),
                                        zero),
                            kernel_for(&layer)};
    const char *bias =
        layer.output_axis || one_in(3) ? "" : format_text(", random(i32%s, -9999, 9999)", channel_dims(&layer));
    return (DrawnModel){
        format_text("(%s) return QLinear%s%s(x, 0.013, %s, %s, random(f32%s, 0.01, 0.03), %s, 0.17, %s%s)", inputs,
                    layer.op, layer.attrs, draw_codes(x, "[]", 100), weights, dims, zero,
                    draw_codes(draw_byte(), "[]", 100), bias),
        kernel_for(&layer)};
}

static const char *round_trip(const char *value, int exponent) {
    const Byte type = draw_byte();
    const char *coding =
        format_text("f32[]{%.17g}, %s[]{%d}", ldexp(1, exponent), type.name, type.lowest + draw(0, 255));
    return format_text("DequantizeLinear(QuantizeLinear(%s, %s), %s)", value, coding,
                       one_in(4) ? draw_coding(type, exponent + 1) : coding);
}

static const char *draw_activation(const char *value) {
    if (one_in(2)) return value;
    return one_in(3) ? format_text("Clip(%s, -1.0, 6.0)", value)
                     : format_text("%s(%s)", ANY_TEXT("Relu", "Relu", "LeakyRelu<alpha=0.25>", "Abs"), value);
}

/* Adds some of what may follow y, whose shape is found by parsing the model so far. */
static const char *with_tail(const Layer *layer, const char *inputs, const char *body) {
    const Shape y = parse_text(format_text("(%s) %s return y", inputs, body))->graph->sink->in[0]->type.shape;
    Shape row = {layer->output_axis ? 1 : y.rank - 1, {layer->w.dims[layer->output_axis], 1, 1, 1}};
    const char *bias = format_text("Cast<to=f32>(random(i8%s, -9, 9))", dims_text(&row));
    const Byte z = draw_byte();
    const char *other = format_text("DequantizeLinear(Identity(z), %s)", draw_coding(z, -3)), *value = "y";
    if (one_in(3)) value = format_text("Add(%s, %s)", value, bias);
    if (one_in(2)) value = round_trip(draw_activation(value), -3);
    if (one_in(4)) value = format_text("Add(%s, %s)", bias, value);
    if (one_in(2)) value = format_text("Add(%s, %s)", one_in(3) ? format_text("Neg(%s)", other) : other, value);
    value = draw_activation(value);
    if (one_in(5)) value = format_text("Sub(%s, %s)", value, one_in(2) ? bias : other);
    if (!one_in(3)) value = format_text("QuantizeLinear(%s, %s)", value, draw_coding(draw_byte(), -2));
    /* Behind a pool, the addend is channels-last too. */
    const char *pool = format_text("MaxPool<kernel_shape=%s>(w)", draw_list(y.rank > 2 ? y.rank - 2 : 0, 1, 1));
    return format_text("(%s, %s) %s z = %s return %s", inputs, draw_input("w", z, &y, 128), body,
                       layer->output_axis ? "BitwiseNot(w)" : pool, value);
}

static DrawnModel draw_dequantized(void) {
    const Layer layer = draw_layer();
    const Byte x = draw_byte(), w = draw_byte();
    const char *dims = one_in(2) ? "[]" : channel_dims(&layer),
               *input = format_text("DequantizeLinear(x, %s)", draw_coding(x, -5));
    const char *body = format_text("y = %s%s(%s, DequantizeLinear<axis=%d>(%s, Pow(2.0, random(i64%s, -5, -2)), %s))",
                                   layer.op, layer.attrs, one_in(2) ? input : round_trip(input, -5), layer.output_axis,
                                   draw_codes(w, dims_text(&layer.w), 12), dims, draw_weight_zero(w, dims));
    return (DrawnModel){with_tail(&layer, draw_input("x", x, &layer.x, 128), body), kernel_for(&layer)};
}

static DrawnModel draw_dynamic(void) {
    const Layer layer = draw_layer();
    const Byte w = draw_byte();
    const char *scales = layer.output_axis && one_in(2) ? channel_dims(&layer) : "[]";
    return (DrawnModel){format_text("(x: f32%s) q, scale, zero = DynamicQuantizeLinear(%s(x)) "
                                    "sums = Cast<to=f32>(%sInteger%s(q, %s, zero, %s)) "
                                    "return Gelu(Mul(sums, Mul(scale, random(f32%s, 0.001, 0.002))))",
                                    dims_text(&layer.x), ANY_TEXT("Identity", "Relu", "Abs"), layer.op, layer.attrs,
                                    draw_codes(w, dims_text(&layer.w), 128), draw_weight_zero(w, "[]"), scales),
                        kernel_for(&layer), 1e-5};
}

static DrawnModel draw_byte_pool(void) {
    const Layer layer = draw_convolution(true);
    const int rank = layer.x.rank - 2;
    Shape x = layer.x;
    for (int i = 0; i < rank; i++)
        x.dims[2 + i] += 3;
    return (DrawnModel){format_text("(%s) return MaxPool<kernel_shape=%s, strides=%s, pads=%s, ceil_mode=%d>(x)",
                                    draw_input("x", draw_byte(), &x, 128), draw_list(rank, 2, 3), draw_list(rank, 1, 2),
                                    draw_list(2 * rank, 0, 1), draw(0, 1)),
                        "cpu/byte pool"};
}

static DrawnModel draw_coded_pass(void) {
    const Shape shape = draw_shape(draw(0, 3), 200);
    const Byte a = draw_byte(), b = draw_byte();
    return (DrawnModel){format_text("(%s, %s) return QuantizeLinear(%s(DequantizeLinear(a, 0.03, %s), "
                                    "DequantizeLinear(b, 0.07, %s)), 0.05, %s)",
                                    draw_input("a", a, &shape, 128), draw_input("b", b, &shape, 128),
                                    ANY_TEXT("Add", "Mul", "Div"), draw_codes(a, "[]", 128), draw_codes(b, "[]", 128),
                                    draw_codes(draw_byte(), "[]", 128)),
                        "cpu/elementwise"};
}

static DrawnModel draw_table(void) {
    const Byte x = draw_byte();
    return (DrawnModel){format_text("(%s) y = DequantizeLinear(x, 0.03, %s) return QuantizeLinear(Mul(y, %s), %s)",
                                    draw_input("x", x, &SHAPE(draw(1, 40), draw(1024, 1100)), 128),
                                    draw_codes(x, "[]", 128), round_trip("Abs(y)", -4), draw_coding(draw_byte(), -3)),
                        "cpu/elementwise table"};
}

/* The largest products, as many as fit, and pairs of them that would saturate 16 bits. */
static DrawnModel draw_extreme(void) {
    const int depth = DRAW_FROM(int, 64, 33025), ends[] = {draw(0, 1) * 255, draw(0, 1) * 255};
    if (depth == 64)
        return (DrawnModel){format_text("(x: u8[1,2,8,8] = u8[1,2,8,8]{%d}) "
                                        "return ConvInteger<group=2>(x, u8[2,1,8,8]{%d}, u8[]{%d}, u8[]{%d})",
                                        ends[0], ends[1], 255 - ends[0], 255 - ends[1]),
                            "cpu/integer depthwise"};
    return (DrawnModel){
        format_text("(x: u8[1,%d] = u8[1,%d]{%d}) return MatMulInteger(x, u8[%d,2]{%d}, u8[]{%d}, u8[]{%d})", depth,
                    depth, ends[0], depth, ends[1], 255 - ends[0], 255 - ends[1]),
        "cpu/integer matmul"};
}

static DrawnModel draw_q_gemm(void) {
    const int depth = 1 + draw_size(90), columns = 1 + draw_size(90), is_transposed = one_in(2);
    const Byte a = draw_byte(), b = draw_byte();
    const char *per_column = format_text("[%d]", columns);
    const Shape weights = is_transposed ? SHAPE(columns, depth) : SHAPE(depth, columns);
    return (DrawnModel){
        format_text("(%s) return com.microsoft.QGemm<transB=%d>(a, %s, %s, Pow(2.0, random(i64%s, -5, -2)), %s, "
                    "random(i32%s, -999, 999), %s)",
                    draw_input("a", a, &SHAPE(draw_size(20), depth), 128), is_transposed, draw_coding(a, -5),
                    draw_codes(b, dims_text(&weights), 12), per_column, draw_weight_zero(b, per_column), per_column,
                    draw_coding(draw_byte(), -1)),
        "cpu/integer matmul"};
}

static DrawnModel draw_computed(void) {
    const int depth = one_in(4) ? 258 : draw_size(70);
    const Byte a = draw_byte(), b = draw_byte();
    return (DrawnModel){format_text("(%s, %s) return QLinearMatMul(a, 0.013, %s, b, 0.02, %s, 0.17, %s)",
                                    draw_input("a", a, &SHAPE(2, draw_size(20), depth), 128),
                                    draw_input("b", b, &SHAPE(draw(1, 2), depth, draw_size(70)), 128),
                                    draw_codes(a, "[]", 20), draw_codes(b, "[]", 20),
                                    draw_codes(draw_byte(), "[]", 20)),
                        "cpu/batched matmul"};
}

/* The rows are of unknown number, as a decoder's are. */
static DrawnModel with_float_rows(int depth, int columns, const char *product) {
    return (DrawnModel){format_text("(x: f32[1,N,%d], z: f32[1,N,%d]) y = %s return %s", depth, columns, product,
                                    ANY_TEXT("y", "Relu(y)", "Add(y, Neg(z))", "Mul(Gelu(y), z)")),
                        columns > 1 ? "cpu/matmul by" : NULL, 2e-5,
                        format_text("N=%d", one_in(10) ? 800 : draw_size(24))};
}

/* Some pairs of weights saturate 16 bits with the largest input, some just do not, and most are far from it. */
static DrawnModel draw_mild_words(void) {
    const int depth = draw(100, 400), reach = draw(66, 80);
    return (DrawnModel){format_text("(a: u8[5,%d] = random(u8[5,%d], 254, 256)) "
                                    "return MatMulInteger(a, random(i8[%d,%d], -%d, %d))",
                                    depth, depth, depth, draw_size(70), reach, reach),
                        "cpu/integer matmul"};
}

static DrawnModel draw_coded_weights(void) {
    const int depth = 1 + draw_size(one_in(4) ? 1100 : 100), columns = draw_size(depth > 99 ? 20 : 140),
              block = 8 << draw(0, 3);
    const bool is_transposed = one_in(2), is_blocked = one_in(2);
    const char *type = ANY_TEXT("u8", "i8", "u4", "i4");
    const int span = type[1] == '8' ? 256 : 16, lowest = type[0] == 'i' ? -span / 2 : 0;
    const int64_t blocks = ceil_div(depth, block);
    const Shape codes = is_transposed ? SHAPE(columns, depth) : SHAPE(depth, columns);
    const Shape scales = !is_blocked     ? (one_in(2) ? SHAPE(columns) : SCALAR_SHAPE)
                         : is_transposed ? SHAPE(columns, blocks)
                                         : SHAPE(blocks, columns);
    const char *zeros = format_text("random(%s%s, %d, %d)", type, dims_text(&scales), lowest, lowest + span);
    const char *weights =
        format_text("DequantizeLinear<axis=%d, block_size=%d>(random(%s%s, %d, %d), random(f32%s, -0.01, 0.01), %s)",
                    is_blocked == is_transposed, is_blocked ? block : 0, type, dims_text(&codes), lowest, lowest + span,
                    dims_text(&scales), one_in(3) ? "_" : zeros);
    return with_float_rows(depth, columns,
                           format_text("MatMul(x, %s(%s))", is_transposed ? "Transpose" : "Identity", weights));
}

static DrawnModel draw_n_bits(void) {
    const int bits = 2 << draw(0, 2), block = 16 << draw(0, 2), blocks = draw(1, 5), columns = draw_size(140);
    const char *zeros = format_text("random(u8[%d,%d], 0, 256)", columns, (int)ceil_div(blocks * bits, 8));
    return with_float_rows(
        blocks * block, columns,
        format_text("com.microsoft.MatMulNBits<K=%d, N=%d, bits=%d, block_size=%d>"
                    "(x, random(u8[%d,%d,%d], 0, 256), random(f32[%d], -0.01, 0.01), %s, _, random(f32[%d]))",
                    blocks * block, columns, bits, block, columns, blocks, block * bits / 8, columns * blocks,
                    one_in(2) ? "_" : zeros, columns));
}

#define ALL_PRODUCTS "integer conv|integer matmul|integer depthwise"
DRAWN_TEST(exact, 150, ALL_PRODUCTS)
DRAWN_TEST(dequantized, 250, ALL_PRODUCTS)
DRAWN_TEST(dynamic, 50, ALL_PRODUCTS "|dynamic quantize")
DRAWN_TEST(byte_pool, 30, "byte pool")
DRAWN_TEST(coded_pass, 40, "elementwise")
DRAWN_TEST(q_gemm, 20, "integer matmul")
DRAWN_TEST(table, 12, "elementwise table")
DRAWN_TEST(computed, 20, "batched matmul")
DRAWN_TEST(mild_words, 30, "cpu/integer matmul")
DRAWN_TEST(coded_weights, 80, "by 4 bits|by 8 bits")
DRAWN_TEST(n_bits, 24, "by 4 bits|by 8 bits")
DRAWN_TEST(extreme, 24, "integer matmul|integer depthwise")

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_exact),      cmocka_unit_test(test_dequantized),   cmocka_unit_test(test_dynamic),
        cmocka_unit_test(test_byte_pool),  cmocka_unit_test(test_coded_pass),    cmocka_unit_test(test_extreme),
        cmocka_unit_test(test_computed),   cmocka_unit_test(test_table),         cmocka_unit_test(test_q_gemm),
        cmocka_unit_test(test_mild_words), cmocka_unit_test(test_coded_weights), cmocka_unit_test(test_n_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
