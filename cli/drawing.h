/* Has Graphviz's `dot` place the regions. It sees only numbered boxes, never a name: the page fills them in. */
#pragma once

#include "terminal.h"

/* Gives dot's "plain" output, with a graph for each part of the model. *problem is NULL, or says what is left out.
 *
 * With N for a region's index, the boxes are rN for the region, iN_K for its K-th input, oN for its outputs, and fN and
 * tN for those of its sources and readers that no edge leads to. */
const char *lay_out_regions(const planish_region *regions, int count, const char **problem);
