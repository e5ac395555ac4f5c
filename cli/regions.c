/* The part of `inspect` that tells how a back end runs the model. */
#include "cli.h"
#include "table.h"

static void put_region(json_object *entry, const planish_region *region) {
    put_text(entry, "name", region->name);
    put_text(entry, "ops", region->ops);
    put_text(entry, "backend", region->backend);
    put_text(entry, "kernel", region->kernel);
    put_text(entry, "reason", region->reason);
    put_text(entry, "output", region->type);
    put_names(entry, "nodes", region->nodes);
    json_object *sources = put(entry, "sources", json_object_new_array_ext(1));
    for (int i = 0; i < region->source_count; i++)
        json_object_array_add(sources, json_object_new_int(region->sources[i]));
    put_names(entry, "inputs", region->inputs);
    put_names(entry, "outputs", region->outputs);
    if (region->parent < 0) return;
    put_int(entry, "parent", region->parent);
    put_int(entry, "body", region->body);
}

void put_regions(json_object *object, const planish_report *report) {
    put_text(object, "backend", report->backend);
    put_rewriting(put(object, "rewriting", json_object_new_object()), report);
    json_object *regions = put(object, "regions", json_object_new_array());
    for (int i = 0; i < report->region_count; i++)
        put_region(append_object(regions), &report->regions[i]);
}

static void add_region(Table *table, int index, const planish_region *region) {
    table_add(table, "%d", index);
    table_add(table, "%s", region->backend ? format_text("%s/%s", region->backend, region->kernel) : "-");
    table_add(table, "%s", region->type);
    table_add(table, "%s", region->ops);
    table_add(table, "%s%s", nodes_text(region->nodes),
              region->parent < 0 ? "" : format_text(", in body %d of region %d", region->body, region->parent));
}

static void print_unclaimed(const planish_report *report) {
    Table table = TABLE(">region", "runs on", "operators", "because");
    for (int i = 0; i < report->region_count; i++) {
        const planish_region *region = &report->regions[i];
        if (!region->backend || !region->reason) continue;
        table_add(&table, "%d", i);
        table_add(&table, "%s", region->backend);
        table_add(&table, "%s", region->ops);
        table_add(&table, "%s", region->reason);
    }
    print_heading(format_text("not claimed by %s", report->backend));
    if (table.first)
        table_print(&table);
    else
        puts("  nothing");
}

void print_regions(const planish_report *report) {
    print_heading("rewriting");
    print_rewriting(report, "weights");
    Table table = TABLE(">region", "kernel", "output", "operators", "node");
    for (int i = 0; i < report->region_count; i++)
        add_region(&table, i, &report->regions[i]);
    print_heading("regions, in order");
    table_print(&table);
    print_unclaimed(report);
}
