/* Reads a handwritten digit. From the project's folder:
 *   cc examples/run.c -Iinclude build/demo/libplanish.a -lm -o digit && ./digit */
#include <planish.h>
#include <stdio.h>

int main(void) {
    float pixels[8][8] = {{0}};
    for (int row = 0; row < 8; row++)
        pixels[row][3] = pixels[row][4] = 1; /* an upright stroke */
    const planish_tensor image = {PLANISH_FLOAT32, 4, (int64_t[]){1, 1, 8, 8}, pixels};

    planish_model *model = NULL;
    planish_runner *runner = NULL;
    planish_error error;
    const bool failed = planish_load("examples/digits.onnx", NULL, &model, &error) ||
                        planish_runner_create(model, &runner, &error) || planish_run(runner, &image, 1, &error);
    if (failed) fprintf(stderr, "%s\n", error.message);
    for (int digit = 0; !failed && digit < 10; digit++) {
        const float *probabilities = planish_result(runner, 0)->data;
        if (probabilities[digit] > 0.5f) printf("%d with probability %.2f\n", digit, probabilities[digit]);
    }
    planish_runner_free(runner);
    planish_model_free(model);
    return failed;
}
