/* Tests of rules. Each rewrites a model with all the rules, verifies the result, and compares its values with those of
 * the source on the reference back end.
 *
 *     EXPECT_FIRES("transpose-pair", "(x: f32[2,3]) return Neg(Transpose(Transpose(x)))", "return Neg(x)");
 *     EXPECT_DECLINES("cast-chain", "(x: f32[4]) return Cast<to=f32>(Cast<to=f16>(x))", "loses", .target = WRITING); */
#pragma once

#include "support.h"

typedef enum { BOTH_TARGETS, RUNNING, WRITING } TestedTarget;

typedef struct {
    TestedTarget target;
    int64_t opset;       /* for writing; 0 means 23. It does not take operators away */
    const char *lacks;   /* operators that the target does not take, as in "Gelu Swish" */
    const char *skip;    /* rules that stay off, as in "no-op cast-chain" */
    bool assigns_layout; /* without it `channels-last` stays off, so that outlines are short */
    const char *sizes;   /* as in RunOptions */
    uint64_t seed;
    double tolerance; /* 0 means exact, or 1e-5 if a rule fired that changes rounding */
} RuleOptions;

/* The rule fires, and the result has this TEXT_OUTLINE. */
void expect_fires(const char *rule, const char *text, const char *outline, RuleOptions options);
/* The rule never fires, and a guard gives a reason that contains `reason`. If that is NULL, any or none will do. */
void expect_declines(const char *rule, const char *text, const char *reason, RuleOptions options);

#define EXPECT_FIRES(rule, text, ...) EXPECT_RULE(expect_fires, rule, text, __VA_ARGS__, )
#define EXPECT_DECLINES(rule, text, ...) EXPECT_RULE(expect_declines, rule, text, __VA_ARGS__, )
#define EXPECT_RULE(check, rule, text, expected, ...) check(rule, text, expected, (RuleOptions){__VA_ARGS__})
