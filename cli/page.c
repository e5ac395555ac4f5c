/* The page of `inspect --html`: the files of page/, around the report as JSON, from which the script builds it. */
#include "cli.h"
#include "drawing.h"
#include "files.h"

#include <libgen.h>

/* Each is a file of page/, as a string. */
extern const char page_frame_html[], page_style_css[], page_text_js[], page_drawing_js[], page_report_js[];

static void add_note(json_object *notes, const char *text) {
    note("%s", text);
    json_object_array_add(notes, json_object_new_string(text));
}

static void put_drawing(json_object *data, json_object *notes, const planish_report *report) {
    progress_show("drawing");
    const char *problem;
    put_text(data, "layout", lay_out_regions(report->regions, report->region_count, &problem));
    if (problem) add_note(notes, problem);
}

/* With no "<", nothing in it can end the element or start a comment. */
static void write_data(FILE *file, json_object *data) {
    for (const char *c = safe_json(data, JSON_C_TO_STRING_PLAIN); *c; c++)
        if (*c == '<')
            fputs("\\u003c", file);
        else
            putc_unlocked(*c, file);
}

void write_page(const Arguments *arguments, json_object *described, const planish_report *report, const char *problem) {
    json_object *data = json_object_new_object(), *notes = put(data, "notes", json_object_new_array());
    put(data, "model", json_object_get(described));
    /* Pages get passed on, so the folders stay out. */
    put_text(data, "file", basename(format_text("%s", arguments->model)));
    put_text(data, "version", planish_version());
    put(data, "rules", rules_json());
    if (problem) add_note(notes, problem);
    if (report) put_drawing(data, notes, report);

    FILE *file = start_file(arguments->page);
    fprintf(file, "%s<style>\n%s</style>\n<script type=\"application/json\" id=\"data\">", page_frame_html,
            page_style_css);
    write_data(file, data);
    fprintf(file, "</script>\n<script>\n%s%s%s</script>\n", page_text_js, page_drawing_js, page_report_js);
    finish_file(file, arguments->page);
    json_object_put(data);
}
