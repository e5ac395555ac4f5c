/* Convolutions, matrix products, attention and recurrent layers against the reference back end. */
#include "support/draw.h"

/* Some nodes after `value`, which has this shape and its channels on `axis`. The last is named `result`. */
static const char *draw_epilogue(const char *value, const Shape *shape, int axis, const char *result) {
    Shape per_channel = {shape->rank - axis};
    for (int i = 0; i < per_channel.rank; i++)
        per_channel.dims[i] = i ? 1 : shape->dims[axis];
    const char *row = format_text("random(f32%s)", dims_text(&per_channel)), *whole = "Neg(z)";
    if (one_in(3)) value = format_text("Add(%s, %s)", row, value);
    if (one_in(3)) value = format_text("Add(%s, %s)", value, whole);
    if (one_in(2))
        value =
            format_text("%s(%s)", ANY_TEXT("Relu", "Relu", "Gelu", "HardSwish", "Swish", "Tanh", "LeakyRelu"), value);
    if (one_in(4))
        value = format_text("%s(%s, %s)", ANY_TEXT("Add", "Mul", "Sub", "PRelu"), value, one_in(2) ? row : whole);
    return format_text("%s = Identity(%s)", result, value);
}

/* Parses the model once to learn the shape of y, which the addend z then has. */
static DrawnModel with_epilogue(const char *inputs, const char *body, int axis, const char *kernel) {
    const Shape y = parse_text(format_text("(%s) %s return y", inputs, body))->graph->sink->in[0]->type.shape;
    const char *epilogue = y.rank ? draw_epilogue("y", &y, axis < 0 ? y.rank - 1 : axis, "out") : "out = Relu(y)";
    return (DrawnModel){format_text("(%s, z: f32%s) %s %s return out", inputs, dims_text(&y), body, epilogue), kernel,
                        2e-5, .has_products = true};
}

static DrawnModel draw_conv(void) {
    const bool is_transposed = one_in(4), is_computed = !is_transposed && one_in(8);
    const int rank = DRAW_FROM(int, 1, 2, 2, 2, 3), groups = one_in(4) ? draw(2, 5) : 1,
              most = groups > 1 || rank == 3 ? 20 : 80;
    const int in = draw_size(most), out = one_in(4) ? draw(1, 8) : draw_size(most), stride = draw(1, 3),
              dilation = one_in(3) ? 2 : 1;
    Shape x = {rank + 2, {one_in(30) ? 0 : draw(1, 2), in * groups}},
          w = {rank + 2, {(is_transposed ? in : out) * groups, is_transposed ? out : in}};
    for (int i = 2; i < x.rank; i++) {
        w.dims[i] = draw(1, rank == 1 ? 20 : rank == 2 ? 5 : 3);
        x.dims[i] = w.dims[i] * dilation + (is_transposed ? draw(4, 6)
                                                          : draw(0, rank == 1            ? 300
                                                                    : i == 3 && out <= 8 ? 70
                                                                                         : 24 / rank));
    }
    const char *padding =
        one_in(5) ? "auto_pad=\"SAME_UPPER\"" : format_text("pads=%s", draw_list(2 * rank, 0, one_in(3) ? 0 : 2));
    const char *body = format_text("y = %s<group=%d, strides=%s, dilations=%s, %s>(x, %s, %s)",
                                   is_transposed ? "ConvTranspose" : "Conv", groups, draw_list(rank, 1, stride),
                                   draw_list(rank, 1, dilation), padding,
                                   is_computed ? "w" : format_text("random(f32%s, -0.2, 0.2)", dims_text(&w)),
                                   one_in(2) ? "_" : format_text("random(f32[%d])", out * groups));
    return with_epilogue(format_text("x: f32%s, w: f32%s", dims_text(&x), dims_text(&w)), body, 1,
                         in == 1 ? NULL : "cpu/");
}

static DrawnModel draw_gated(void) {
    const int images = draw(1, 3), in = 1 + draw_size(300), out = draw_size(130);
    const char *inputs =
        format_text("x: f32[%d,%d,%d,%d], g: f32[%d,%d,1,1]", images, in, draw(2, 20), draw(1, 20), images, in);
    const char *gated =
        ANY_TEXT("Mul(g, MaxPool<kernel_shape=[2,1]>(x))", "Mul(MaxPool<kernel_shape=[2,1]>(x), Sigmoid(g))");
    return with_epilogue(inputs, format_text("y = Conv(%s, random(f32[%d,%d,1,1]))", gated, out, in), 1, "cpu/conv");
}

static DrawnModel draw_winograd(void) {
    const int in = draw(16, 100), out = draw(9, 140), side = one_in(3) ? 6 : 26, gap = one_in(4) ? draw(2, 3) : 1;
    const char *body =
        format_text("y = Conv<pads=%s, dilations=[%d,%d]>(x, random(f32[%d,%d,3,3], -0.1, 0.1), random(f32[%d]))",
                    draw_list(4, 0, 2), gap, gap, out, in, out);
    return with_epilogue(
        format_text("x: f32[%d,%d,%d,%d]", draw(1, 2), in, draw(1, side) + 2 * gap, draw(1, side) + 2 * gap), body, 1,
        NULL);
}

/* Filters of other shapes, which are cut into pieces. */
static DrawnModel draw_pieces(void) {
    const int rank = draw(1, 3), in = draw(16, 40), out = draw(40, 70);
    Shape x = {rank + 2, {draw(1, 2), in}}, w = {rank + 2, {out, in}}, strides = {rank};
    for (int i = 0; i < rank; i++) {
        w.dims[2 + i] = one_in(3) ? 1 : draw(2, 12 / rank);
        x.dims[2 + i] = 2 * w.dims[2 + i] + draw(0, 60 / rank / rank);
        strides.dims[i] = 1 + one_in(5);
    }
    const char *body =
        format_text("y = Conv<pads=%s, strides=%s, dilations=%s>(x, random(f32%s, -0.1, 0.1))",
                    draw_list(2 * rank, 0, 2), dims_text(&strides), draw_list(rank, 1, 2), dims_text(&w));
    return with_epilogue(format_text("x: f32%s", dims_text(&x)), body, 1, NULL);
}

/* Over a video: Winograd's method, or a depthwise filter. */
static DrawnModel draw_frames(void) {
    const bool is_depthwise = one_in(2);
    const int in = draw(16, 40), out = is_depthwise ? in : draw(20, 70), frames = draw(1, 3),
              side = is_depthwise ? draw(1, 4) : 3, step = is_depthwise ? draw(1, 2) : 1;
    const char *body = format_text("y = Conv<group=%d, pads=%s, strides=[%d,%d,%d], dilations=[%d,1,1]>(x, "
                                   "random(f32[%d,%d,%d,%d,%d], -0.1, 0.1))",
                                   is_depthwise ? in : 1, draw_list(6, 0, 2), draw(1, 2), step, step, draw(1, 2), out,
                                   is_depthwise ? 1 : in, frames, side, side);
    return with_epilogue(format_text("x: f32[%d,%d,%d,%d,%d]", draw(1, 2), in, draw(5, 6), draw(6, 10), draw(6, 18)),
                         body, 1, NULL);
}

/* Wide enough for paired floats and for int16, unless the weights are mostly zeros. */
static DrawnModel draw_wide_winograd(void) {
    const int in = draw(256, 262), out = draw(97, 128);
    const char *weights = format_text("random(f32[%d,%d,3,3], -0.1, 0.1)", out, in);
    if (one_in(4)) weights = format_text("Relu(Sub(%s, 0.098))", weights);
    return with_epilogue(format_text("x: f32[1,%d,%s]", in, ANY_TEXT("7,9", "6,6", "25,26")),
                         format_text("y = Conv<pads=[1,1,1,1]>(x, %s)", weights), 1, NULL);
}

static DrawnModel draw_depthwise(void) {
    const int group = one_in(4) ? DRAW_FROM(int, 2, 4, 8) : 1, rank = group == 1 && one_in(6) ? 1 : 2;
    const int narrow = draw_size(40), wide = (1 + draw_size(200 / group)) * group,
              kernel = group > 1 ? 3 : DRAW_FROM(int, 1, 2, 3, 3, 5, 7);
    const int dilation = group == 1 && one_in(6) ? 2 : 1, stride = draw(1, 2), side = one_in(2) ? 4 : 30;
    const char *ones = rank == 1 ? "1" : "1,1", *value = "x";
    const bool expands = one_in(2);
    Shape x = {rank + 2, {draw(1, 2), expands ? narrow : wide}};
    for (int i = 2; i < x.rank; i++)
        x.dims[i] = kernel * dilation + draw(0, side);
    if (expands)
        value = format_text("%s(Conv(x, random(f32[%d,%d,%s]), random(f32[%d])))",
                            ANY_TEXT("Relu", "Swish", "Identity"), wide, narrow, ones, wide);
    value = format_text("Conv<group=%d, strides=%s, dilations=%s, pads=%s>(%s, random(f32[%d,%d,%s]), random(f32[%d]))",
                        wide / group, draw_list(rank, stride, stride), draw_list(rank, 1, dilation),
                        draw_list(2 * rank, 0, kernel), value, wide, group,
                        rank == 1 ? format_text("%d", kernel) : format_text("%d,%d", kernel, kernel), wide);
    if (one_in(2))
        value = format_text("Conv(%s(%s), random(f32[%d,%d,%s], -0.1, 0.1))", ANY_TEXT("Relu", "HardSwish", "Identity"),
                            value, draw_size(80), wide, ones);
    return with_epilogue(format_text("x: f32%s", dims_text(&x)), format_text("y = %s", value), 1, "depthwise");
}

/* Planning computes the 1 x 1 convolution, so the depthwise step cannot have it, nor the node that follows it. */
static DrawnModel draw_planned_expansion(void) {
    return (DrawnModel){"(z: f32[A,B,C,D], gain: f32[1,2,1,1]) x = Reshape(Cast<to=f32>(Shape(z)), [1,1,2,2]) "
                        "wide = Mul(Conv(x, random(f32[2,1,1,1])), gain) "
                        "return Conv<group=2, pads=[1,1,1,1]>(wide, random(f32[2,1,3,3]))",
                        "cpu/depthwise", 1e-5};
}

static DrawnModel draw_pool(void) {
    const int rank = draw(1, 3);
    const bool is_max = one_in(2);
    Shape x = {rank + 2, {draw(0, 2), draw_size(70), draw(7, 30), draw(7, rank == 2 ? 30 : 9), draw(7, 12)}};
    return (DrawnModel){
        format_text("(x: f32%s) return %s<kernel_shape=%s, strides=%s, dilations=%s, pads=%s, ceil_mode=%d%s>(x)",
                    dims_text(&x), is_max ? "MaxPool" : "AveragePool", draw_list(rank, 2, 4), draw_list(rank, 1, 3),
                    draw_list(rank, 1, 2), draw_list(2 * rank, 0, 1), draw(0, 1),
                    is_max || one_in(2) ? "" : ", count_include_pad=1"),
        "cpu/pool", 1e-6};
}

/* A tensor of this shape, declared in `inputs`, and perhaps given through a Transpose. */
static const char *draw_operand(const char *name, Shape shape, const char **inputs) {
    const char *value = name;
    if (shape.rank > 1 && one_in(2)) {
        Shape perm = {shape.rank};
        for (int i = 0; i < shape.rank; i++)
            perm.dims[i] = i;
        const int a = draw(0, shape.rank - 1), b = draw(0, shape.rank - 1);
        perm.dims[a] = b;
        perm.dims[b] = a;
        shape = shape_permute(&shape, perm.dims);
        value = format_text("Transpose<perm=%s>(%s)", dims_text(&perm), name);
    }
    *inputs = format_text("%s%s%s: f32%s", *inputs, **inputs ? ", " : "", name, dims_text(&shape));
    return value;
}

/* Matrices with a batch that broadcasts to `batch`. */
static Shape draw_matrices(const Shape *batch, int rows, int columns) {
    Shape shape = {0};
    for (int i = draw(0, 3) ? 0 : draw(0, batch->rank); i < batch->rank; i++)
        shape.dims[shape.rank++] = one_in(5) ? 1 : batch->dims[i];
    shape.dims[shape.rank++] = rows;
    shape.dims[shape.rank++] = columns;
    return shape;
}

static DrawnModel draw_matmul(void) {
    const Shape batch = draw_shape(draw(0, 2), 3);
    const int rows = one_in(30) ? 0 : draw_size(one_in(10) ? 900 : 60), columns = draw_size(rows > 60 ? 40 : 300);
    const int depth = one_in(30) ? 0 : one_in(8) && rows <= 60 ? draw(1000, 2200) : draw_size(100);
    const char *inputs = "",
               *a = draw_operand("a", one_in(10) ? SHAPE(depth) : draw_matrices(&batch, rows, depth), &inputs);
    const char *b = one_in(2)
                        ? format_text("random(f32[%d,%d], -0.1, 0.1)", depth, columns)
                        : draw_operand("b", one_in(10) ? SHAPE(depth) : draw_matrices(&batch, depth, columns), &inputs);
    return with_epilogue(inputs, format_text("y = MatMul(%s, %s)", a, b), -1, NULL);
}

/* Weights that are stored as halves, or as floats that halves can hold. */
static DrawnModel draw_halves(void) {
    const bool is_bf16 = one_in(2), is_conv = one_in(3), is_turned = !is_conv && one_in(2);
    const int rows = one_in(2) ? draw(1, 8) : draw(9, 30), kernel = is_conv ? draw(1, 2) : 1,
              depth = one_in(3) ? draw(900, 1300) : draw(200, 300), columns = 65536 / depth / kernel + draw(1, 40);
    const Shape w = is_conv ? SHAPE(columns, depth, kernel) : is_turned ? SHAPE(columns, depth) : SHAPE(depth, columns);
    const char *bound = ANY_TEXT("0.1", "0.0001"); /* the second gives denormal halves */
    const char *weights = format_text("Cast<to=f32>(Cast<to=%s>(random(f32%s, -%s, %s)))", is_bf16 ? "bf16" : "f16",
                                      dims_text(&w), bound, bound);
    if (is_conv)
        return with_epilogue(format_text("x: f32[1,%d,%d]", depth, rows + kernel - 1),
                             format_text("y = Conv(x, %s)", weights), 1, NULL);
    return with_epilogue(format_text("x: f32[%d,%d]", rows, depth),
                         format_text(is_turned ? "y = MatMul(x, Transpose(%s))" : "y = MatMul(x, %s)", weights), -1,
                         NULL);
}

static DrawnModel draw_attention(void) {
    const Shape batch = draw_shape(draw(0, 2), 4);
    const int queries = one_in(3) ? draw(1, 2) : draw_size(130), keys = one_in(30) ? 0 : draw_size(150),
              depth = draw_size(70);
    const char *inputs = "", *q = draw_operand("q", draw_matrices(&batch, queries, depth), &inputs);
    const char *k = draw_operand("k", draw_matrices(&batch, depth, keys), &inputs);
    const char *v = draw_operand("v", draw_matrices(&batch, keys, draw_size(70)), &inputs), *mask = "_";
    const bool hides_rows = one_in(3);
    if (one_in(2))
        mask = draw_operand("m", draw_matrices(&batch, one_in(2) ? 1 : queries, one_in(5) ? 1 : keys), &inputs);
    if (hides_rows && *mask != '_') mask = format_text("Where(Less(%s, 0.0), -inf, 0.0)", mask);
    const char *body =
        format_text("y = ScaledAttention<scale=0.4, zero_nan=%d>(%s, %s, %s, %s)", hides_rows, q, k, v, mask);
    const bool merges_heads =
        parse_text(format_text("(%s) %s return y", inputs, body))->graph->sink->in[0]->type.shape.rank == 4;
    return (DrawnModel){
        format_text("(%s) %s return %s", inputs, body, merges_heads ? "Transpose<perm=[0,2,1,3]>(y)" : "y"),
        "cpu/attention", 1e-5};
}

/* Long enough for the keys to go into int16, unless they are mostly zeros. */
static DrawnModel draw_long_attention(void) {
    const int depth = draw(60, 70), keys = draw(100, 200);
    return (DrawnModel){format_text("(q: f32[2,%d,%d], k: f32[2,%d,%d], v: f32[2,%d,%d]) "
                                    "return ScaledAttention<scale=0.2>(q, %s, v)",
                                    draw(130, 200), depth, depth, keys, keys, draw_size(20),
                                    ANY_TEXT("k", "k", "Relu(Sub(k, 0.7))")),
                        "cpu/attention", 1e-5, .has_products = true};
}

static DrawnModel draw_recurrent(void) {
    const int gates = DRAW_FROM(int, 1, 3, 4), size = draw_size(70), width = draw_size(40), length = draw(0, 6),
              batch = draw(1, 9);
    const char *direction = ANY_TEXT("forward", "reverse", "bidirectional");
    const int directions = *direction == 'b' ? 2 : 1, is_batch_first = one_in(3), rows = gates * size;
    const Shape x = is_batch_first ? SHAPE(batch, length, width) : SHAPE(length, batch, width);
    const char *state = dims_text(is_batch_first ? &SHAPE(batch, directions, size) : &SHAPE(directions, batch, size));
    const char *inputs = format_text("x: f32%s, w: f32[%d,%d,%d], h: f32%s, c: f32%s", dims_text(&x), directions, rows,
                                     width, state, state);
    const char *operands =
        format_text("x, %s, random(f32[%d,%d,%d], -0.2, 0.2), %s, %s, %s%s",
                    one_in(4) ? "w" : format_text("random(f32[%d,%d,%d])", directions, rows, width), directions, rows,
                    size, one_in(4) ? "_" : format_text("random(f32[%d,%d])", directions, 2 * rows),
                    one_in(2) ? "_" : format_text("random(i32[%d], 0, %d)", batch, length + 1), one_in(3) ? "_" : "h",
                    gates == 4 && one_in(2) ? ", c" : "");
    const char *op = gates == 1   ? "RNN<"
                     : gates == 4 ? "LSTM<"
                                  : format_text("GRU<linear_before_reset=%d, ", draw(0, 1));
    const char *outputs = gates == 4 ? "y, last, cell" : "y, last";
    return (DrawnModel){format_text("(%s) %s = %sdirection=\"%s\", layout=%d>(%s) return %s", inputs, outputs, op,
                                    direction, is_batch_first, operands, outputs),
                        "cpu/", 1e-5};
}

/* A padded copy would not fit in memory, or even its size in 64 bits, and a walk over the window would take years. */
static DrawnModel draw_vast_padding(void) {
    const int reach = DRAW_FROM(int, 100000, INT32_MAX / 2, INT32_MAX - 1), groups = DRAW_FROM(int, 1, 8);
    const bool is_on_bytes = one_in(2);
    const char *pair = format_text("[%d,%d]", reach, reach), *type = is_on_bytes ? "u8" : "f32";
    const char *window = ANY_TEXT(format_text("pads=%s, strides=%s", draw_list(4, reach, reach), pair),
                                  format_text("auto_pad=\"SAME_UPPER\", dilations=%s", pair));
    const char *conv = format_text("%s<group=%d, %s>(x, random(%s[8,%d,2,2], 1, 9))",
                                   is_on_bytes ? "ConvInteger" : "Conv", groups, window, type, 8 / groups);
    return (DrawnModel){format_text("(x: %s[1,8,4,4]) return %s, MaxPool<kernel_shape=%s, strides=%s, ceil_mode=1>(x)",
                                    type, conv, pair, pair),
                        NULL, 1e-5};
}

static void test_empty_image_too_large_to_pad(void **state) {
    (void)state;
    Module *module =
        parse_text("(x: f32[1,8,H,W]) "
                   "return Conv<pads=[1024,0,1024,0], strides=[1,2147483647]>(x, random(f32[16,8,2048,1]))");
    Program *program;
    Tensor x, y;
    expect_ok(prepare_program(&test_diag, module, &(PrepareOptions){.threads = 1}, &program));
    expect_ok(tensor_allocate(&test_diag, test_arena(), DT_F32, &SHAPE(1, 8, 0, INT64_C(1) << 48), &x));
    const RunRequest request = {(const Tensor *[]){&x}, &y, .arena = test_arena()};
    assert_int_equal(program_run(&test_diag, program, &request), ERROR_MEMORY);
    assert_non_null(strstr(test_diag.message, "too large to pad"));
}

DRAWN_TEST(conv, 200, "cpu/conv")
DRAWN_TEST(gated, 30, "cpu/conv")
DRAWN_TEST(winograd, 40, "winograd 2x2|winograd 4x4")
DRAWN_TEST(wide_winograd, 5, "winograd")
DRAWN_TEST(pieces, 30, "winograd 1x4")
DRAWN_TEST(frames, 20, "winograd|depthwise")
DRAWN_TEST(depthwise, 150, "cpu/depthwise |cpu/depthwise+1x1|cpu/1x1+depthwise |cpu/1x1+depthwise+1x1")
DRAWN_TEST(planned_expansion, 1, "cpu/depthwise")
DRAWN_TEST(pool, 60, "cpu/pool")
DRAWN_TEST(matmul, 200, "cpu/matmul|cpu/batched matmul")
DRAWN_TEST(halves, 24, "matmul by 16 bits|conv by 16 bits")
DRAWN_TEST(attention, 100, "cpu/attention")
DRAWN_TEST(long_attention, 6, "cpu/attention")
DRAWN_TEST(recurrent, 100, "cpu/RNN|cpu/GRU|cpu/LSTM")
DRAWN_TEST(vast_padding, 24, "reference/")

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_conv),
        cmocka_unit_test(test_gated),
        cmocka_unit_test(test_winograd),
        cmocka_unit_test(test_wide_winograd),
        cmocka_unit_test(test_pieces),
        cmocka_unit_test(test_frames),
        cmocka_unit_test(test_depthwise),
        cmocka_unit_test(test_pool),
        cmocka_unit_test(test_matmul),
        cmocka_unit_test(test_halves),
        cmocka_unit_test(test_attention),
        cmocka_unit_test(test_long_attention),
        cmocka_unit_test(test_recurrent),
        cmocka_unit_test(test_vast_padding),
        cmocka_unit_test(test_planned_expansion),
        cmocka_unit_test(test_empty_image_too_large_to_pad),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
