/* Elementwise chains, norms, reductions, data movement and layout against the reference back end. */
#include "support/draw.h"

#include <stdlib.h>

static const char *const functions[] = {"Neg",
                                        "Abs",
                                        "Sqrt",
                                        "Reciprocal",
                                        "Round",
                                        "Floor",
                                        "Ceil",
                                        "Exp",
                                        "Log",
                                        "Erf",
                                        "Sin",
                                        "Cos",
                                        "Tanh",
                                        "Sigmoid",
                                        "Softplus",
                                        "Mish",
                                        "Gelu",
                                        "Gelu<approximate=\"tanh\">",
                                        "Swish<alpha=1.7>",
                                        "HardSigmoid",
                                        "HardSwish",
                                        "LeakyRelu",
                                        "Elu<alpha=0.5>",
                                        "Selu",
                                        "Relu",
                                        "Atan",
                                        "Sign",
                                        "Softsign",
                                        "Celu<alpha=0.7>",
                                        "ThresholdedRelu<alpha=0.3>",
                                        "IsNaN"};

/* Each function alone, over small and large arguments and those that are not numbers. */
static DrawnModel draw_function(void) {
    const int index = draw(0, COUNT_OF(functions) + 5);
    const char *x = format_text("Concat<axis=0>(Mul(x, %s), special)", ANY_TEXT("0.001", "1.0", "6.0", "20.0"));
    const char *y = index < COUNT_OF(functions)
                        ? format_text("%s(%s)", functions[index], x)
                        : format_text("Pow(%s, %s)", x, ANY_TEXT("2.0", "3.0", "0.5", "-0.5", "-1.0", "1.3"));
    return (DrawnModel){
        format_text("(x: f32[%d], special: f32[3] = [nan, inf, 0.0]) return %s", 100 + draw_size(200), y),
        "cpu/elementwise", 1e-6};
}

/* Every pair of some awkward operands. Finite ones alone take another way, and whole powers must be exact. */
static DrawnModel draw_power(void) {
    const char *last = ANY_TEXT("4.0", "5.0", "inf", "-inf", "nan");
    const char *awkward =
        format_text("[0.0, -0.0, 1.0, -1.0, 2.0, 3.0, -3.0, 0.5, -7.5, 10.0, 1e30, -1e30, 1e-30, %s]", last);
    return (DrawnModel){format_text("(a: f32[14] = %s, b: f32[14] = %s, x: f32[%d]) all = Pow(Unsqueeze(a, [1]), b) "
                                    "whole = Round(Mul(x, 9.0)) "
                                    "return Log(all), Atan(all), Pow(Abs(x), Mul(x, 9.0)), "
                                    "Cast<to=i64>(Pow(whole, Floor(Abs(Mul(x, 7.0)))))",
                                    awkward, awkward, draw_size(300)),
                        "cpu/elementwise", 1e-6};
}

static DrawnModel draw_bytes(void) {
    const char *type = ANY_TEXT("u8", "i8");
    if (one_in(2))
        return (DrawnModel){format_text("(x: f32[%d], special: f32[6] = [nan, inf, -inf, 1e19, -3e9, 255.9]) "
                                        "return Cast<to=%s>(Concat<axis=0>(Mul(x, %s), special))",
                                        draw_size(300), type, ANY_TEXT("2.0", "300.0", "1e9")),
                            "cpu/elementwise"};
    /* These weights are exact, so ties are rounded alike. */
    return (DrawnModel){format_text("(x: %s[1,%d,%d,%d]) return Resize<mode=\"%s\">(x, _, %s)", type, 2 * draw(1, 9),
                                    2 * draw(1, 9), 2 * draw(1, 9), ANY_TEXT("linear", "cubic"),
                                    ANY_TEXT("[1.0,1.0,0.5,0.5]", "[1.0,2.0,0.5,1.0]")),
                        "cpu/resize"};
}

/* Whole numbers times a power of two give ties, and the powers reach the denormal and the infinite halves. */
static DrawnModel draw_halves(void) {
    /* qemu-user 7.2 flushes the denormal halves that F16C loads, which no processor does. */
    const char *emulated = getenv("PLANISH_TEST_EMULATED");
    const char *least = emulated && strstr(emulated, "avx2") ? "0.00006103515625" : "0.00000001490116119384765625";
    const char *x = format_text("Concat<axis=0>(Mul(Round(Mul(x, 8192.0)), %s), special)",
                                ANY_TEXT(least, "0.0009765625", "0.3", "1.0", "16.0"));
    return (DrawnModel){format_text("(x: f32[%d], special: f32[5] = [nan, -inf, 0.0, 65519.0, 65520.0]) "
                                    "half = Cast<to=%s>(%s) return half, Cast<to=f32>(half)",
                                    draw_size(2000), ANY_TEXT("f16", "bf16"), x),
                        "cpu/elementwise", 0};
}

static const char *draw_expression(int depth) {
    if (!depth || one_in(6)) return ANY_TEXT("a", "a", "b", "c", "shared", "0.5", "Cast<to=f32>(n)");
    const char *x = draw_expression(depth - 1), *y = draw_expression(depth - 1);
    switch (draw(0, 5)) {
    case 0: return format_text("%s(%s)", ANY_TEXT("Relu", "Neg", "Abs", "Floor", "LeakyRelu<alpha=0.5>"), x);
    case 1: return format_text("Clip(%s, -0.3, 0.6)", x);
    case 2: return format_text("%s(%s, %s, c)", ANY_TEXT("Sum", "Max", "Min"), x, y);
    case 3:
        return format_text("Where(%s, %s, %s)",
                           ANY_TEXT("flag", "Less(a, b)", "And(Not(flag), GreaterOrEqual(c, a))", "Equal(n, i32[]{1})"),
                           x, y);
    default: return format_text("%s(%s, %s)", ANY_TEXT("Add", "Sub", "Mul"), x, y);
    }
}

static const char *draw_part_of(const Shape *whole) {
    Shape part = {0};
    for (int i = one_in(2) ? 0 : draw(0, whole->rank); i < whole->rank; i++)
        part.dims[part.rank++] = one_in(3) ? 1 : whole->dims[i];
    return dims_text(&part);
}

static DrawnModel draw_chain(void) {
    const Shape shape = draw_shape(draw(0, 4), one_in(4) ? 3000 : 70);
    const char *inputs =
        format_text("a: f32%s, b: f32%s, c: f32%s, flag: bool%s, n: i32%s", dims_text(&shape), draw_part_of(&shape),
                    draw_part_of(&shape), draw_part_of(&shape), draw_part_of(&shape));
    return (DrawnModel){
        format_text("(%s) shared = Mul(a, b) return Add(%s, Abs(a)), Or(flag, Less(c, a))", inputs, draw_expression(4)),
        "cpu/elementwise", 1e-5};
}

static DrawnModel draw_softmax(void) {
    const Shape x = draw_shape(draw(1, 4), 700);
    return (DrawnModel){format_text("(x: f32%s) return %s<axis=%d>(Mul(x, 9.0))", dims_text(&x),
                                    ANY_TEXT("Softmax", "LogSoftmax"), draw(-x.rank, x.rank - 1)),
                        "cpu/softmax", 1e-6};
}

static DrawnModel draw_norm(void) {
    Shape x = draw_shape(draw(3, 4), 300), row = {0};
    x.dims[x.rank - 1] += 4;
    const int axis = draw(1, x.rank - 1), channels = (int)x.dims[1];
    for (int i = axis; i < x.rank; i++)
        row.dims[row.rank++] = x.dims[i];
    const char *scale = format_text("random(f32%s)", dims_text(&row)), *y;
    if (one_in(3)) {
        const char *image = one_in(2) ? "x" : format_text("MaxPool<kernel_shape=%s>(x)", x.rank == 3 ? "[2]" : "[1,2]");
        y = format_text("InstanceNormalization(%s, random(f32[%d]), random(f32[%d]))", image, channels, channels);
    } else {
        y = one_in(2) ? format_text("RMSNormalization<axis=%d>(x, %s)", axis, scale)
                      : format_text("LayerNormalization<axis=%d>(x, %s, %s)", axis, scale, one_in(2) ? "_" : scale);
    }
    return (DrawnModel){format_text("(x: f32%s) return %s", dims_text(&x), y), "cpu/norm", 1e-5};
}

/* Also where the squares are beyond a float, and where a line is all zeros. */
static DrawnModel draw_lp_norm(void) {
    const Shape x = draw_shape(draw(1, 4), 600);
    return (DrawnModel){format_text("(x: f32%s) return LpNormalization<axis=%d, p=%d>(Mul(Relu(x), %s))", dims_text(&x),
                                    draw(-x.rank, x.rank - 1), draw(1, 2),
                                    ANY_TEXT("1.0", "1.0", "1e-25", "3e38", "inf")),
                        "cpu/lp norm", 1e-6};
}

static DrawnModel draw_lowered(void) {
    const Shape x = draw_shape(draw(2, 4), 70);
    const char *y = one_in(2) ? format_text("LRN<size=%d, alpha=0.3, beta=%s>(x)", draw(1, 6), ANY_TEXT("0.75", "0.5"))
                              : format_text("ReduceLogSumExp<keepdims=%d>(Mul(x, %s), %s)", draw(0, 1),
                                            ANY_TEXT("1.0", "1000.0", "inf"), ANY_TEXT("[0]", "[-1]", "[1,0]", "_"));
    return (DrawnModel){format_text("(x: f32%s) return %s", dims_text(&x), y), "cpu/elementwise", 1e-5};
}

static DrawnModel draw_reduce(void) {
    const Shape x = draw_shape(draw(1, 5), 900);
    Shape axes = {0};
    for (int i = 0; i < x.rank; i++)
        if (one_in(2) || (i == x.rank - 1 && !axes.rank)) axes.dims[axes.rank++] = i;
    return (DrawnModel){format_text("(x: f32%s) return Reduce%s<keepdims=%d>(Add(x, 0.5), %s)", dims_text(&x),
                                    ANY_TEXT("Mean", "Sum", "Max", "Min", "SumSquare", "L2", "L1"), draw(0, 1),
                                    dims_text(&axes)),
                        NULL, 1e-5};
}

static DrawnModel draw_empty_reduce(void) {
    return (DrawnModel){
        format_text("(x: f32[N,2,M]) return Reduce%s(x, [0,2])", ANY_TEXT("Mean", "Sum", "Max", "Min", "L2")),
        "cpu/reduce", .sizes = "N=1000000000000 M=0"};
}

static DrawnModel draw_resize(void) {
    const char *scale = ANY_TEXT("2.0", "0.5", "1.7", "3.0");
    const char *scales =
        one_in(2) ? format_text("[1.0, 1.0, 2.0, %s]", scale) : format_text("[1.0, %s, 0.6, 1.0]", scale);
    return (DrawnModel){
        format_text("(x: f32[%d,%d,%d,%d]) return Resize<mode=\"%s\", coordinate_transformation_mode=\"%s\">(x, _, %s)",
                    draw(0, 2), draw(2, 20), draw(2, 20), 1 + draw_size(40), ANY_TEXT("nearest", "linear", "cubic"),
                    ANY_TEXT("half_pixel", "align_corners", "asymmetric"), scales),
        "cpu/resize", 1e-6};
}

static DrawnModel draw_grid_sample(void) {
    const int rank = draw(1, 3), batch = draw(1, 2);
    Shape x = {rank + 2, {batch, draw_size(90)}}, grid = {rank + 2, {batch}};
    for (int i = 0; i < rank; i++)
        x.dims[2 + i] = draw(1, 6), grid.dims[1 + i] = i ? draw(1, 3) : draw_size(150);
    grid.dims[rank + 1] = rank;
    return (DrawnModel){
        format_text("(x: f32%s, grid: f32%s) return GridSample<mode=\"%s\", padding_mode=\"%s\", align_corners=%d>"
                    "(%s, Mul(grid, %s))",
                    dims_text(&x), dims_text(&grid), ANY_TEXT("linear", "nearest", "cubic"),
                    ANY_TEXT("zeros", "border", "reflection"), draw(0, 1), one_in(5) ? "Div(x, Relu(x))" : "x",
                    ANY_TEXT("1.0", "1.0", "3.0", "inf")),
        "cpu/grid sample", 1e-6};
}

static DrawnModel draw_roi_align(void) {
    const int count = draw(0, 6);
    return (DrawnModel){
        format_text("(x: f32[2,%d,%d,%d], rois: f32[%d,4]) return RoiAlign<output_height=%d, output_width=%d, "
                    "sampling_ratio=%d, spatial_scale=%s, coordinate_transformation_mode=\"%s\">"
                    "(x, Add(rois, [0.5,0.5,1.5,1.5]), random(i64[%d], 0, 2))",
                    draw_size(90), draw(1, 14), draw(1, 14), count, draw(1, 4), draw(1, 4), DRAW_FROM(int, 0, 0, 2, 5),
                    ANY_TEXT("2.0", "9.0"), ANY_TEXT("half_pixel", "output_half_pixel"), count),
        "cpu/roi align", 1e-6};
}

static DrawnModel draw_deform_conv(void) {
    const int groups = draw(1, 2), offset_groups = draw(1, 2), rows = draw(1, 3), columns = draw(1, 3);
    const int stride = draw(1, 2), dilation = draw(1, 2), taps = offset_groups * rows * columns;
    const int height = draw(4, 9), width = draw(4, 9);
    const char *pixels = format_text("%d,%d", (height + 1 - rows) / stride + 1, width + 2 - (columns - 1) * dilation);
    return (DrawnModel){
        format_text("(x: f32[%s], offsets: f32[2,%d,%s], mask: f32[2,%d,%s]) return DeformConv<group=%d, "
                    "offset_group=%d, strides=[%d,1], dilations=[1,%d], pads=[1,2,0,0]>"
                    "(x, random(f32[6,%d,%d,%d]), Mul(offsets, 3.0), %s, %s)",
                    one_in(2) ? "N,4,H,W" : format_text("2,4,%d,%d", height, width), 2 * taps, pixels, taps, pixels,
                    groups, offset_groups, stride, dilation, 4 / groups, rows, columns, ANY_TEXT("_", "random(f32[6])"),
                    ANY_TEXT("_", "mask")),
        "cpu/grid sample", 1e-5, format_text("N=2 H=%d W=%d", height, width)};
}

static DrawnModel draw_blocks(void) {
    const int size = draw(1, 3), depth = draw_size(20);
    const bool widens = one_in(2);
    const char *sizes = format_text("%d,%d", size * draw(1, 3), size * draw(1, 3));
    const char *y = format_text("%s<blocksize=%d, mode=\"%s\">(Relu(Conv(x, random(f32[%d,3,1,1]))))",
                                widens ? "DepthToSpace" : "SpaceToDepth", size, ANY_TEXT("DCR", "CRD"),
                                widens ? depth * size * size : depth);
    return (DrawnModel){format_text("(x: f32[N,3,%s]) return %s", one_in(2) ? "H,W" : sizes,
                                    one_in(2) ? y : format_text("MaxPool<kernel_shape=[1,1]>(%s)", y)),
                        NULL, 1e-5, "N=2 H=6 W=12"};
}

static DrawnModel draw_gather_elements(void) {
    Shape x = draw_shape(draw(1, 3), 3000), indices = x;
    const int axis = draw(0, x.rank - 1), length = (int)++x.dims[axis];
    x.dims[x.rank - 1] += axis < x.rank - 1 && one_in(2);
    return (DrawnModel){format_text("(x: %s%s) return GatherElements<axis=%d>(x, random(%s%s, %d, %d))",
                                    ANY_TEXT("f32", "u8", "i64"), dims_text(&x), axis, ANY_TEXT("i32", "i64"),
                                    dims_text(&indices), -length, length),
                        "cpu/gather elements"};
}

/* Pixels of a few channels, to planes and back. */
static DrawnModel draw_planes(void) {
    const int ways = draw(2, 5), pixels = draw_size(3000);
    const bool weaves = one_in(2);
    return (DrawnModel){
        format_text("(x: %s[2,%d,%d]) return Transpose<perm=[0,2,1]>(x), Slice(x, [1], [9999], [%d], [%d])",
                    ANY_TEXT("f32", "u8"), weaves ? ways : pixels, weaves ? pixels : ways, 1 + weaves, ways)};
}

static DrawnModel draw_copy(void) {
    Shape x = draw_shape(draw(1, 5), 300), perm = {x.rank};
    const int axis = draw(0, x.rank - 1);
    if (one_in(2) && x.rank < 4) x.dims[axis] = draw_size(100);
    for (int i = 0; i < x.rank; i++) {
        const int place = draw(0, i);
        perm.dims[i] = perm.dims[place];
        perm.dims[place] = i;
    }
    const int size = (int)x.dims[axis], cut = draw(0, size);
    const char *body = ANY_TEXT(
        format_text("y = Transpose<perm=%s>(x)", dims_text(&perm)),
        format_text("y = Slice(x, [%d], [%d], [%d], [%d])", draw(-9, 9), draw(-300, 300), axis,
                    DRAW_FROM(int, 1, 1, 2, -1, -3)),
        format_text("p, q = Split<axis=%d>(x, [%d,%d]) y = Concat<axis=%d>(q, x, p)", axis, cut, size - cut, axis),
        format_text("y = Pad(x, %s)", draw_list(2 * x.rank, 0, 2)),
        format_text("y = Pad(x, [%d,%d], _, [%d])", -cut, draw(0, 2), axis),
        format_text("y = Pad<mode=\"%s\">(x, [%d,%d], _, [%d])",
                    size ? ANY_TEXT("reflect", "edge", "wrap") : "constant", draw(size > 1 ? -1 : 0, 7), draw(0, 7),
                    axis),
        format_text("y = Expand(Unsqueeze(x, [%d]), %s)", x.rank, draw_list(1, 2, 20)),
        format_text("y = Gather<axis=%d>(x, random(i64%s, %d, %d))", axis, size ? draw_list(draw(0, 2), 1, 9) : "[0]",
                    -size, size));
    return (DrawnModel){
        format_text("(x: %s%s) %s return y", ANY_TEXT("f32", "f32", "f32", "u8", "i64", "f16"), dims_text(&x), body)};
}

static DrawnModel draw_shuffle(void) {
    const int rows = draw(0, 300), left = draw_size(70), right = draw_size(70), count = 1 + draw_size(140),
              cut = draw(1, count - 1);
    const char *ending =
        ANY_TEXT("return y", format_text("p, q = Split<axis=1>(y, [%d,%d]) return q, p", cut, count - cut),
                 format_text("return Slice(y, [%d], [999], [1]), y, Slice(y, [-1], [-999], [1], [-2])", cut));
    return (DrawnModel){
        format_text(
            "(a: f32[%d,%d], b: f32[%d,%d]) y = Gather<axis=1>(Concat<axis=1>(a, b), random(i64[%d], 0, %d)) %s", rows,
            left, rows, right, count, left + right, ending),
        "cpu/shuffle"};
}

/* Convolutions with nodes between them that the layout rules move Transposes through. Each keeps six channels. */
static DrawnModel draw_layout(void) {
    const char *y = "y0 = Conv<pads=[1,1,1,1]>(x, random(f32[6,6,3,3], -0.2, 0.2))";
    const int count = draw(1, 5);
    for (int i = 0; i < count; i++) {
        const char *step =
            ANY_TEXT("Conv(v, random(f32[6,6,1,1]))", "Mul(v, Sigmoid(v))", "Add(v, random(f32[6,1,1]))",
                     "Mul(v, gain)", "Softmax<axis=1>(v)", "LpNormalization<axis=1>(v)",
                     "GridSample(v, Expand(random(f32[1,3,4,2]), Concat<axis=0>(Shape<end=1>(v), [1,1,1])))",
                     "Mul(v, Sigmoid(Conv(GlobalAveragePool(v), random(f32[6,6,1,1]))))",
                     "Slice(Concat<axis=1>(v, Neg(v)), [0,3], [9,9])", "Pad<mode=\"edge\">(v, [0,0,1,0,0,0,2,1])",
                     "Pad(v, [1,2], 0.5, [-1])", "Resize(v, _, [1.0,1.0,2.0,1.5])", "Tile(v, [1,1,2,1])",
                     "Gather<axis=1>(v, [5,0,1,1,3,2])", "Sub(v, Unsqueeze(ReduceMax<keepdims=0>(v, [2]), [2]))",
                     "Add(v, Unsqueeze(Gather<axis=1>(v, 2), [1]))",
                     "Unsqueeze(MaxPool<kernel_shape=[2], pads=[1,0]>(Reshape(v, [0,0,-1])), [2])",
                     "Add(v, Cast<to=f32>(Gather(Shape(v), 3)))", "Transpose<perm=[0,1,3,2]>(v)",
                     "Transpose<perm=[0,3,1,2]>(Relu(Transpose<perm=[0,2,3,1]>(v)))");
        Text line = text_start(test_arena());
        for (const char *c = step; *c; c++)
            if (*c == 'v' && (c[-1] == '(' || c[-1] == ' '))
                text_printf(&line, "y%d", i);
            else
                text_append(&line, c, 1);
        y = format_text("%s y%d = %s", y, i + 1, line.data);
    }
    const char *result = format_text(one_in(2) ? "y%d" : "Conv(y%d, random(f32[3,6,1,1]))", count);
    return (DrawnModel){format_text("(x: f32%s, gain: f32[6,1,1]) %s return %s",
                                    ANY_TEXT("[2,6,5,4]", "[N,6,H,W]", "[1,6,1,7]"), y, result),
                        NULL, 1e-5, "N=2 H=4 W=7"};
}

DRAWN_TEST(function, 200, "cpu/elementwise")
DRAWN_TEST(halves, 40, "cpu/elementwise")
DRAWN_TEST(chain, 150, "cpu/elementwise")
DRAWN_TEST(softmax, 60, "cpu/softmax")
DRAWN_TEST(norm, 80, "cpu/norm")
DRAWN_TEST(reduce, 120, "cpu/reduce")
DRAWN_TEST(empty_reduce, 10, "cpu/reduce")
DRAWN_TEST(resize, 50, "cpu/resize")
DRAWN_TEST(copy, 300, "cpu/copy|cpu/gather")
DRAWN_TEST(power, 12, "cpu/elementwise")
DRAWN_TEST(bytes, 30, "cpu/resize")
DRAWN_TEST(lp_norm, 40, "cpu/lp norm")
DRAWN_TEST(lowered, 40, "cpu/reduce")
DRAWN_TEST(grid_sample, 50, "cpu/grid sample")
DRAWN_TEST(roi_align, 30, "cpu/roi align")
DRAWN_TEST(deform_conv, 20, "cpu/conv")
DRAWN_TEST(gather_elements, 30, "cpu/gather elements")
DRAWN_TEST(planes, 40, "cpu/copy")
DRAWN_TEST(blocks, 30, "cpu/copy")
DRAWN_TEST(shuffle, 50, "cpu/shuffle")
DRAWN_TEST(layout, 200, "cpu/conv")

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_function),  cmocka_unit_test(test_halves),      cmocka_unit_test(test_chain),
        cmocka_unit_test(test_softmax),   cmocka_unit_test(test_norm),        cmocka_unit_test(test_reduce),
        cmocka_unit_test(test_resize),    cmocka_unit_test(test_copy),        cmocka_unit_test(test_shuffle),
        cmocka_unit_test(test_layout),    cmocka_unit_test(test_power),       cmocka_unit_test(test_bytes),
        cmocka_unit_test(test_lp_norm),   cmocka_unit_test(test_lowered),     cmocka_unit_test(test_grid_sample),
        cmocka_unit_test(test_roi_align), cmocka_unit_test(test_deform_conv), cmocka_unit_test(test_gather_elements),
        cmocka_unit_test(test_planes),    cmocka_unit_test(test_blocks),      cmocka_unit_test(test_empty_reduce),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
