/* Layers: operators whose weights and bias can take over a scale and a shift of each channel. */
#pragma once

#include "rewrite/rules/match.h"

/* x * scale + shift, with an element for each channel. NULL stands for ones, or for zeros. */
typedef struct {
    const double *scale, *shift;
} ChannelMap;

/* One side of a layer. */
typedef struct {
    int axis; /* of the channels, in the input or the result; -1 if no axis holds just them */
    int64_t count;
    int weight_axis; /* along which the weights meet those channels; -1 if they meet none one by one */
    int64_t groups;  /* split the weights' axis 0, if weight_axis counts within a group */
} Channels;

/* A Conv, ConvTranspose, Gemm or MatMul, or a norm with a scale and a bias for each channel. Input 1 is its weights. */
typedef struct {
    Node *node;
    Value *bias; /* may be NULL; that of a MatMul is the constant of an Add after it */
    Channels in, out;
} Layer;

/* The layer that gives this value, if it has a known number of channels. */
bool match_layer(const Value *result, Layer *layer);

/* A constant's element for each channel; NULL if it varies along another axis, or would enlarge the tensor. */
double *channel_values(Arena *arena, const Value *constant, const Value *tensor, Channels channels);
/* The layer's bias in the same form, zeros if it has none. NULL if it is no such constant. */
double *layer_bias(Arena *arena, const Layer *layer);

/* New weights, with those of each channel multiplied by its factor. NULL if their type cannot hold the products. */
Value *build_scaled_weights(Rewriter *rw, const Value *weights, Channels channels, const double *factors);
/* Adds to each output channel of a Conv or Gemm what its weights make of a constant for each input channel. */
void add_weighted_sums(Arena *arena, const Layer *layer, const double *inputs, double *sums);
/* The layer on other operands. `bias` may be NULL. The result is NULL if the bias's type cannot hold it. */
Value *build_layer(Builder *b, const Layer *layer, Value *x, Value *weights, const double *bias);
