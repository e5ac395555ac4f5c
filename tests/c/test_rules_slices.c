#include "support/rules.h"

static void test_slice_end(void **state) {
    (void)state;
    EXPECT_FIRES("slice-end", "(x: f32[N,T]) return Slice(x, [1], Shape<start=1>(x), [-1])",
                 "return Slice(x, [1], [9223372036854775807], [-1])");
    EXPECT_DECLINES("slice-end", "(x: f32[N,T]) return Slice(x, [1], Shape<end=1>(x), [-1])", "dynamic place");
}

static void test_slice_pair(void **state) {
    (void)state;
    EXPECT_FIRES("slice-pair", "(x: f32[N,T]) return Slice(Slice(x, [1], [-1], [0]), [-2], [9], [-1])",
                 "return Slice(x, [1,-2], [-1,9], [0,1])");
    EXPECT_FIRES("slice-pair", "(x: f32[20]) return Slice(Slice(x, [1], [19], [0], [2]), [2], [99], [-1], [3])",
                 "return Slice(x, [5], [18], [0], [6])");
    EXPECT_FIRES("slice-pair", "(x: f32[8]) return Slice(Slice(x, [0], [6]), [-2], [-99], [0], [-2])",
                 "return Slice(x, [4], [-9223372036854775808], [0], [-2])");
    EXPECT_DECLINES("slice-pair", "(x: f32[N]) return Slice(Slice(x, [1], [-1]), [-1], [9])", "dynamic");
}

static void test_slice_of_concat(void **state) {
    (void)state;
    EXPECT_FIRES("slice-of-concat", "(x: f32[N,2], y: f32[N,3]) return Neg(Slice(Concat<axis=1>(x, y), [2], [5], [1]))",
                 "return Neg(y)");
    EXPECT_DECLINES("slice-of-concat", "(x: f32[N,2], y: f32[N,3]) return Slice(Concat<axis=1>(x, y), [1], [4], [1])",
                    "not one of the operands");
}

static void test_sibling_slices(void **state) {
    (void)state;
    EXPECT_FIRES("sibling-slices",
                 "(x: f32[N,6]) b = Sin(Slice(x, [2], [5], [1])); "
                 "return Slice(x, [5], [9], [1]), b, Slice(x, [0], [2], [1])",
                 "t0, t1, t2 = Split<axis=1>(x, [2,3,1]); return t2, Sin(t1), t0", .target = WRITING);
    EXPECT_DECLINES("sibling-slices", "(x: f32[6]) return Slice(x, [0], [3]), Slice(x, [3], [6])", NULL,
                    .target = RUNNING);
    EXPECT_DECLINES("sibling-slices", "(x: f32[6]) return Slice(x, [0], [3]), Slice(x, [2], [6])", "gaps or overlap",
                    .target = WRITING);
}

static void test_gather_reshape(void **state) {
    (void)state;
    EXPECT_FIRES("gather-reshape", "(x: f32[N,T]) return Unsqueeze(Gather<axis=1>(x, 1), [1])",
                 "return Gather<axis=1>(x, [1])");
    EXPECT_DECLINES("gather-reshape", "(x: f32[2,3]) return Unsqueeze(Gather<axis=1>(x, 1), [0])", "other axes change");
    EXPECT_DECLINES("gather-reshape", "(x: f32[2,3]) g = Gather(x, 1); return Unsqueeze(g, [0]), g", "others read");
}

static void test_total_scatter(void **state) {
    (void)state;
    EXPECT_FIRES("total-scatter", "(x: f32[2,3], y: f32[2,3]) return Neg(ScatterND(x, i64[2,1]{0,1}, y))",
                 "return Neg(y)");
    EXPECT_DECLINES("total-scatter", "(x: f32[2,3], y: f32[2,3]) return ScatterND(x, i64[2,1]{1,0}, y)",
                    "another order");
    EXPECT_DECLINES("total-scatter",
                    "(x: f32[2,3], y: f32[2,3]) return ScatterND<reduction=\"add\">(x, i64[2,1]{0,1}, y)",
                    "old values");
}

static void test_concat_operands(void **state) {
    (void)state;
    EXPECT_FIRES("concat-operands",
                 "(x: f32[2,3], y: f32[2,0]) return Concat<axis=1>(Concat<axis=-1>(x, Sin(x)), y, x)",
                 "return Concat<axis=1>(x, Sin(x), x)");
    EXPECT_FIRES("concat-operands", "(x: f32[0], y: f32[0]) return Neg(Concat<axis=0>(x, y))", "return Neg(y)");
    EXPECT_DECLINES("concat-operands", "(x: f32[2,2]) return Concat<axis=1>(Concat<axis=0>(x, x), f32[4,1]{0})", NULL);
    EXPECT_DECLINES("concat-operands", "(x: f32[2]) c = Concat<axis=0>(x, x); return Concat<axis=0>(c, x), c",
                    "others read");
}

static void test_concat_pieces(void **state) {
    (void)state;
    EXPECT_FIRES("concat-pieces", "(x: f32[N,4]) a, b = Split<axis=1>(x, [1,3]); return Neg(Concat<axis=-1>(a, b))",
                 "return Neg(x)");
    EXPECT_FIRES("concat-pieces", "(x: f32[4]) return Concat<axis=0>(Gather(x, [3]), Gather(x, [0,1]), [1.0])",
                 "return Concat<axis=0>(Gather(x, [3,0,1]), [1.0])");
    EXPECT_DECLINES("concat-pieces", "(x: f32[N,4]) a, b = Split<axis=1>(x, [1,3]); return Concat<axis=1>(b, a)", NULL);
    EXPECT_DECLINES("concat-pieces", "(x: f32[2,4]) a, b = Split<axis=1>(x, [2,2]); return Concat<axis=0>(a, b)", NULL);
}

static void test_sequence_items(void **state) {
    (void)state;
#define EIGHT "x,x,x,x,x,x,x,x,"
    EXPECT_DECLINES(
        "sequence-items",
        "(x: f32[2]) return SequenceInsert(SequenceConstruct(" EIGHT EIGHT EIGHT EIGHT EIGHT EIGHT EIGHT EIGHT "x), x)",
        "is long");
    EXPECT_FIRES("sequence-items",
                 "(x: f32[2], y: f32[3]) return Neg(SequenceAt(SequenceInsert(SequenceConstruct(x, x), y, 1), -2))",
                 "return Neg(y)");
    EXPECT_FIRES("sequence-items",
                 "(x: f32[2], y: f32[3]) s = SequenceInsert(SequenceInsert(SequenceEmpty(), x), y); "
                 "return ConcatFromSequence<axis=0>(s), SequenceLength(s)",
                 "return Concat<axis=0>(x, y), 2");
    EXPECT_FIRES("sequence-items",
                 "(x: f32[2], y: f32[2]) return ConcatFromSequence<axis=-1, new_axis=1>(SequenceConstruct(x, y))",
                 "return Concat<axis=-1>(Unsqueeze(x, [-1]), Unsqueeze(y, [-1]))", .target = RUNNING);
    EXPECT_DECLINES("sequence-items",
                    "(x: f32[2], y: f32[2]) return ConcatFromSequence<axis=0, new_axis=1>(SequenceConstruct(x, y))",
                    "a node for each", .target = WRITING);
    EXPECT_DECLINES("sequence-items", "(x: f32[2], i: i64[] = 1) return SequenceAt(SequenceConstruct(x, Sin(x)), i)",
                    "position is dynamic");
    EXPECT_DECLINES("sequence-items",
                    "(x: f32[2], i: i64[] = 1) return SequenceInsert(SequenceConstruct(x), Sin(x), i)",
                    "position is dynamic");
}

static void test_sequence_split(void **state) {
    (void)state;
    EXPECT_FIRES("sequence-split",
                 "(x: f32[5,N]) s = SplitToSequence(x, 3); return SequenceAt(s, -1), SequenceAt(s, 0)",
                 "t0, t1 = Split<axis=0>(x, [3,2]); return t1, t0");
    EXPECT_FIRES("sequence-split", "(x: f32[2,3]) return SequenceAt(SplitToSequence<keepdims=0>(x), 1)",
                 "t0, t1 = Split<axis=0>(x, [1,1]); return Squeeze(t1, [0])");
    EXPECT_DECLINES("sequence-split", "(x: f32[N]) return SequenceAt(SplitToSequence(x), 1)", "dynamic or many");
    EXPECT_DECLINES("sequence-split", "(x: f32[2]) return SplitToSequence(x)", "itself is needed");
}

static void an_end_that_no_tensor_reaches_is_the_end(void **state) {
    (void)state;
    EXPECT_FIRES("no-op-move", "(x: f32[N,512,256]) return Neg(Slice(x, [0], [1000000000]))", "return Neg(x)",
                 .sizes = "N=1");
    EXPECT_DECLINES("no-op-move", "(x: f32[N,2]) return Neg(Slice(x, [0], [1000000000]))", NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_end_that_no_tensor_reaches_is_the_end),
        cmocka_unit_test(test_slice_end),
        cmocka_unit_test(test_slice_pair),
        cmocka_unit_test(test_slice_of_concat),
        cmocka_unit_test(test_sibling_slices),
        cmocka_unit_test(test_gather_reshape),
        cmocka_unit_test(test_total_scatter),
        cmocka_unit_test(test_concat_operands),
        cmocka_unit_test(test_concat_pieces),
        cmocka_unit_test(test_sequence_items),
        cmocka_unit_test(test_sequence_split),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
