/* planish rules */
#include "cli.h"
#include "table.h"

json_object *rules_json(void) {
    json_object *report = json_object_new_object(), *rules = put(report, "rules", json_object_new_array());
    for (int i = 0; planish_rule_name(i); i++) {
        json_object *entry = append_object(rules);
        put_text(entry, "name", planish_rule_name(i));
        put_text(entry, "summary", planish_rule_summary(i));
        put(entry, "rounds", json_object_new_boolean(planish_rule_rounds(i)));
    }
    return report;
}

static void print_rules(void) {
    Table table = TABLE("rule", "floats", "what it does");
    for (int i = 0; planish_rule_name(i); i++) {
        table_add(&table, "%s", planish_rule_name(i));
        table_add(&table, "%s", planish_rule_rounds(i) ? "rounds" : "exact");
        table_add(&table, "%s", planish_rule_summary(i));
    }
    table_print(&table);
}

void command_rules(const Arguments *arguments) {
    if (arguments->json)
        print_json(rules_json());
    else
        print_rules();
}
