#include "support/rules.h"

static void folds_constants(void **state) {
    (void)state;
    EXPECT_FIRES("fold-constants", "(x: f32[2]) return Mul(x, Add(1.0, 2.0))", "return Mul(x, 3.0)");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(folds_constants)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
