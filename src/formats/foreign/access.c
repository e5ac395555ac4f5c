/* A canonicalizer's view of its node, which remembers what was read. */
#include "formats/foreign/driver.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

Value *foreign_fail(Canon *c, Status status, const char *format, ...) {
    if (!foreign_failed(c)) {
        va_list arguments;
        va_start(arguments, format);
        (void)vsnprintf(c->b->diag->message, MAX_MESSAGE, format, arguments);
        va_end(arguments);
        c->b->status = status;
    }
    Value *placeholder = NEW(builder_arena(c->b), Value);
    *placeholder = (Value){unknown_type(), .index = -1};
    return placeholder;
}

Value *foreign_optional_input(Canon *c, int index) {
    if (index < 0 || index >= c->node->inputs.count) return NULL;
    c->is_input_read[index] = true;
    return c->in[index];
}

Value *foreign_input(Canon *c, int index) {
    Value *value = foreign_optional_input(c, index);
    return value ? value : foreign_fail(c, ERROR_MODEL, "input %d is missing", index);
}

Values foreign_inputs(Canon *c, int from, int to) {
    if (to > c->node->inputs.count || from < 0) foreign_input(c, to - 1);
    const int count = foreign_failed(c) || to < from ? 0 : to - from;
    Value **values = NEW_ARRAY(c->arena, Value *, count);
    for (int i = 0; i < count; i++)
        values[i] = foreign_input(c, from + i);
    return (Values){values, count};
}

static bool is_slot(ForeignPort port, const char *slot) { return port.slot && same_text(port.slot, slot); }

Values foreign_slots(Canon *c, const char *slot) {
    VEC(Value *) values = {0};
    for (int i = 0; i < c->node->inputs.count; i++)
        if (is_slot(c->node->inputs.items[i], slot)) VEC_PUSH(c->arena, values, foreign_input(c, i));
    return (Values){values.items, values.count};
}

void foreign_set_output(Canon *c, int index, Value *value) {
    if (index < c->node->outputs.count) c->out[index] = value;
}

void foreign_set_outputs(Canon *c, Values values) {
    for (int i = 0; i < values.count; i++)
        foreign_set_output(c, i, values.items[i]);
}

void foreign_set_slot(Canon *c, const char *slot, Values values) {
    for (int i = 0, next = 0; i < c->node->outputs.count && next < values.count; i++)
        if (is_slot(c->node->outputs.items[i], slot)) c->out[i] = values.items[next++];
}

const ForeignAttr *foreign_attr(Canon *c, const char *name) {
    const ForeignAttr *attr = foreign_find_attr(c->node, name);
    if (attr) c->is_attr_read[attr - c->node->attrs.items] = true;
    return attr;
}

static bool has_form(Canon *c, const ForeignAttr *attr, bool fits, const char *form) {
    if (!fits) foreign_fail(c, ERROR_MODEL, "attribute '%s' should be %s", attr->name, form);
    return fits;
}

int64_t foreign_int(Canon *c, const char *name, int64_t fallback) {
    const ForeignAttr *attr = foreign_attr(c, name);
    return attr && has_form(c, attr, attr->ints && attr->count == 1, "an integer") ? attr->ints[0] : fallback;
}

double foreign_real(Canon *c, const char *name, double fallback) {
    const ForeignAttr *attr = foreign_attr(c, name);
    return attr && has_form(c, attr, attr->reals && attr->count == 1, "a number") ? attr->reals[0] : fallback;
}

const char *foreign_text(Canon *c, const char *name, const char *fallback) {
    const ForeignAttr *attr = foreign_attr(c, name);
    return attr && has_form(c, attr, attr->text, "a text") ? attr->text : fallback;
}

Ints foreign_ints(Canon *c, const char *name) {
    const ForeignAttr *attr = foreign_attr(c, name);
    return attr && has_form(c, attr, attr->ints, "a list of integers") ? (Ints){attr->ints, attr->count} : (Ints){0};
}

int foreign_choice(Canon *c, const char *name, const char *choices) {
    const char *text = foreign_text(c, name, NULL);
    int choice = 0;
    if (text && attr_choice(&(Diag){0}, ATTRS(string_attr(name, text)), name, choices, &choice) != OK) {
        foreign_refuse(c, "%s '%s' is not supported, only: %s", name, text, choices);
        return 0;
    }
    return choice;
}

static bool has_value(const ForeignAttr *attr, const char *value, size_t length) {
    if (attr->text && strlen(attr->text) == length && !strncmp(attr->text, value, length)) return true;
    if (!length) return !attr->count && !attr->text && !attr->data;
    char *end;
    const double number = parse_real(value, &end);
    bool is_same = attr->reals && end == value + length;
    for (int i = 0; i < attr->count && is_same; i++)
        is_same = (float)attr->reals[i] == (float)number;
    return is_same;
}

bool is_harmless(const char *list, const char *name, const ForeignAttr *attr) {
    for (const char *word = list; word && *word; word += strspn(word, " ")) {
        const size_t length = strcspn(word, " "), stem = strcspn(word, " =*");
        if (!strncmp(word, name, stem) && (word[stem] == '*' || !name[stem]) &&
            (word[stem] != '=' || (attr && has_value(attr, word + stem + 1, length - stem - 1))))
            return true;
        word += length;
    }
    return false;
}

static const char *attr_text(Arena *arena, const ForeignAttr *attr) {
    if (attr->text) return arena_printf(arena, " = '%.80s'", attr->text);
    Text text = text_start(arena);
    for (int i = 0; attr->reals && i < attr->count && i < MAX_RANK; i++)
        text_printf(&text, "%s%g", i ? "," : " = ", attr->reals[i]);
    return text.data;
}

void check_all_read(Canon *c) {
    const ForeignNode *node = c->node;
    for (int i = 0; i < node->attrs.count && !foreign_failed(c); i++) {
        const ForeignAttr *attr = &node->attrs.items[i];
        if (!c->is_attr_read[i] && !is_harmless(c->entry->harmless, attr->name, attr) &&
            !is_harmless(c->driver->dialect->harmless, attr->name, attr))
            foreign_refuse(c, "attribute '%s'%s is not supported", attr->name, attr_text(c->arena, attr));
    }
    for (int i = 0; i < node->inputs.count; i++)
        if (c->in[i] && !c->is_input_read[i] && node->inputs.items[i].slot)
            foreign_refuse(c, "input '%s' is not supported", node->inputs.items[i].slot);
}
