#include "formats/mxnet/canon.h"

#include "formats/mxnet/params.h"

DType mx_named_dtype(const ForeignAttr *attr) {
    if (attr->ints && attr->count == 1) return mxnet_dtype(attr->ints[0]);
    for (int number = 0; mxnet_dtype(number); number++)
        if (same_text(attr->text, dtype_name(mxnet_dtype(number)))) return mxnet_dtype(number);
    return DT_UNKNOWN;
}

DType mx_dtype(Canon *c, DType fallback) {
    const ForeignAttr *attr = foreign_attr(c, "dtype");
    if (!attr) return fallback;
    if (mx_named_dtype(attr)) return mx_named_dtype(attr);
    foreign_refuse(c, "the element type '%s' is not supported", attr->text);
    return fallback;
}

Ints mx_tuple(Canon *c, const char *name, int count, int64_t fallback) {
    const Ints given = foreign_ints(c, name);
    if (given.count > 1 && given.count != count)
        foreign_fail(c, ERROR_MODEL, "'%s' has %d numbers, but needs %d", name, given.count, count);
    return given.count == count && count ? given : repeated_ints(c->arena, ints_at(given, 0, fallback), count);
}

Value *mx_within_lengths(Canon *c, Value *x, int axis, Value *lengths) {
    return EMIT(c->b, Less, layer_aligned(c, layer_positions(c, x, axis), axis, foreign_rank(c, x)), lengths);
}
