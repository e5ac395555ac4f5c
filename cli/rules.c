/* planish rules */
#include "cli.h"

static json_object *rules_json(void) {
    json_object *report = json_object_new_object(), *rules = put(report, "rules", json_object_new_array());
    for (int i = 0; planish_rule_name(i); i++) {
        json_object *entry = append_object(rules);
        put_text(entry, "name", planish_rule_name(i));
        put_text(entry, "summary", planish_rule_summary(i));
        put(entry, "rounds", json_object_new_boolean(planish_rule_rounds(i)));
    }
    return report;
}

void command_rules(const Arguments *arguments) {
    if (arguments->json) print_json(rules_json());
    for (int i = 0; !arguments->json && planish_rule_name(i); i++)
        printf("%-24s %-7s %s\n", planish_rule_name(i), planish_rule_rounds(i) ? "rounds" : "exact",
               planish_rule_summary(i));
}
