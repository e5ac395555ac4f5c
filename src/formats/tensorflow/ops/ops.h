/* TensorFlow's canonicalizers, a table for each family. SavedModels leave out attributes that have their default. */
#pragma once

#include "formats/foreign/idioms.h"
#include "formats/foreign/layers.h"
#include "formats/tensorflow/reader.h"

extern const Canonicalizer tf_math[], tf_reductions[], tf_shapes[], tf_indexing[], tf_layers[], tf_blocks[],
    tf_images[], tf_control[], tf_lists[], tf_sources[];

typedef struct {
    const char *name, *node_name;
    int position;
    Tensor initial;
    bool is_written, is_state; /* the first conversion finds the one, and the second makes it the other */
    Value *input, *value;      /* of state: before the run, and by now */
} Variable;

/* An item put into a list. */
typedef struct {
    Value *list, *index, *item;
} ListWrite;

/* The canonicalizers' context. */
typedef struct {
    Reader *reader;
    VEC(Variable *) variables; /* a handle is a constant position in this */
    Map variables_by_node;
    Map list_writes;   /* the lists that result, to their ListWrites */
    Map batch_sources; /* the results of SpaceToBatchND, to what they were made from */
} Conversion;

#define IN(index) foreign_input(c, index)

/* An attribute that names an element type. */
DType tf_type_attr(Canon *c, const char *name, DType fallback);
static inline Value *tf_index_input(Canon *c, int index) { return build_index_vector(c->b, IN(index)); }
/* Takes TensorFlow's pairs of amounts before and after each axis. */
Value *tf_pad(Canon *c, Value *x, Value *pairs, Value *filler, const char *mode);

/* A list that has had no item yet is just its length, since the shape of its items may not be known. */
static inline bool tf_is_blank_list(const Value *list) {
    return list->type.dtype == DT_I64 && !list->type.is_sequence && value_rank(list) == 0;
}
/* Makes a real list of a blank one, given the type of a list that it becomes. */
Value *tf_start_list(Canon *c, Value *length, const Type *later);
/* Gives a Loop that only counts its trip count, and stacks what it writes into lists. Gives its new results. */
Values tf_simplify_loop(Canon *c, Values results);
