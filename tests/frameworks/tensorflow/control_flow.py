"""Conditionals, loops and lists, as TF 1 writes them and as TF 2 does."""

from functools import partial

import numpy as np
import tensorflow as tf
from graphs import Free, frozen, normal, v1
from tensorflow.python.ops import list_ops

W = normal(4, 4)


def branches(x, flag):
    first = tf.cond(flag, lambda: (x @ W, tf.constant(1)), lambda: (-x, tf.constant(2)))
    # The same predicate again, on the first's result.
    return first, tf.cond(flag, lambda: first[0] + 1, lambda: first[0])


def nested_branches(x, flag):
    return tf.cond(flag, lambda: tf.cond(x[0, 0] > 0, lambda: x * 2, lambda: x * 3), lambda: x - 1)


def until_large(x):
    return tf.while_loop(lambda n, y: tf.reduce_sum(y * y) < 500, lambda n, y: (n + 1, y * 1.5 + x), (0, x))


def nested_loops(x, count):
    def outer(i, y):
        inner = tf.while_loop(lambda j, _: j < i, lambda j, z: (j + 1, tf.tanh(z @ W) + x), (0, y))[1]
        return i + 1, tf.cond(tf.equal(i % 2, 0), lambda: inner, lambda: -inner)

    return tf.while_loop(lambda i, _: i < count, outer, (0, x))[1]


def loop_in_branch(x, flag):
    return tf.cond(flag, lambda: until_large(x)[1], lambda: x)


def growing(x):
    shapes = (tf.TensorShape([]), tf.TensorShape([None, 4]))
    return tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, tf.concat([y, y[-1:] @ W], 0)), (0, x), shapes)[1]


def scans(x):
    return tf.scan(lambda h, row: tf.tanh(h @ W + row), x), tf.map_fn(tf.sin, x), tf.scan(tf.add, x, reverse=True)


def cells(x):
    """Cells as TF 1 writes them, with one matrix for the step and the state; and two that only look like them."""

    def dense(step, state, gates):
        weights = np.random.default_rng(gates).standard_normal((9, 4 * gates), np.float32)
        return tf.nn.bias_add(tf.concat([step, state], 1) @ weights[1:], weights[0])

    def lstm(state, step, squash=tf.tanh):
        i, g, f, o = tf.split(dense(step, state[0], 4), 4, 1)
        memory = state[1] * tf.sigmoid(f + 1.0) + tf.sigmoid(i) * tf.tanh(g)
        return squash(memory) * tf.sigmoid(o), memory

    def gru(state, step, whole=1.0):
        r, u = tf.split(tf.sigmoid(dense(step, state, 2)), 2, 1)
        return u * state + (whole - u) * tf.tanh(dense(step, r * state, 1))

    pair = x[0], -x[1]
    return (
        [tf.foldl(cell, x, pair) for cell in (lstm, partial(lstm, squash=tf.sin))],
        [tf.scan(cell, x, x[0]) for cell in (gru, partial(gru, whole=0.9))],
    )


def filling(x, items, join, **options):
    array = tf.TensorArray(tf.float32, **options)
    return join(tf.while_loop(lambda i, _: i < 3, lambda i, a: (i + 1, a.write(i, items(x, i))), (0, array))[1])


def arrays(x):
    array = tf.TensorArray(tf.float32, 3, clear_after_read=False).scatter([2, 0, 1], x)
    return array.read(1), array.gather([2, 2, 0]), array.size(), array.stack()


def lists(x):
    pushed = list_ops.empty_tensor_list([4], tf.float32)
    for row in tf.unstack(x):
        pushed = list_ops.tensor_list_push_back(pushed, row)
    rest, last = list_ops.tensor_list_pop_back(pushed, tf.float32)
    resized = tf.raw_ops.TensorListResize(input_handle=rest, size=4)
    scattered = list_ops.tensor_list_scatter(x, [3, 0, 1], [4])
    stacks = [list_ops.tensor_list_stack(each, tf.float32) for each in (rest, resized, scattered)]
    return last, stacks, list_ops.tensor_list_length(rest)


def asserting(x):
    with tf.control_dependencies([tf.debugging.assert_less(x, 100.0)]):
        return x + 1


def both_generations(add):
    x, yes, no = normal(3, 4), np.bool_(True), np.bool_(False)
    add("branches", branches, x, yes, more=[(x, no)], by_sinks=True)
    add("nested-branches", nested_branches, x, yes, more=[(-x, yes), (x, no)])
    add("known-branch", lambda x: branches(x, v1.placeholder_with_default(False, []))[1], x)
    add("loop", until_large, x, more=[(x * 100,)], by_sinks=True)
    add("nested-loops", nested_loops, x, np.int32(4), more=[(x, np.int32(0))], by_sinks=True)
    add("loop-in-branch", loop_in_branch, x, yes, more=[(x, no)])
    add("growing", growing, x)
    add("scans", scans, normal(5, 2, 4))
    add("scans-free", scans, Free(normal(5, 2, 4), (0, 1)), more=[(normal(2, 3, 4),)])
    add(
        "array-grows",
        partial(filling, items=lambda x, i: x[i] * 2, join=lambda a: a.stack(), size=0, dynamic_size=True),
        x,
    )
    ragged = partial(filling, items=lambda x, i: x[: i + 1], join=lambda a: a.concat(), size=3, infer_shape=False)
    add("array-ragged", ragged, x)
    add("cells", cells, normal(5, 2, 4))
    add("arrays", arrays, x)
    add("asserting", asserting, x, by_sinks=True)


def record(recorder):
    v1.disable_control_flow_v2()
    both_generations(lambda name, *rest, **facts: frozen(recorder, f"tf1-{name}", *rest, **facts))
    v1.enable_control_flow_v2()
    both_generations(lambda name, *rest, **facts: frozen(recorder, f"tf2-{name}", *rest, **facts))
    x = normal(3, 4)
    frozen(recorder, "lists", lists, x)
    frozen(recorder, "function", lambda x: tf.function(lambda y: tf.math.top_k(y * 2, 2)[::-1])(x), x)
    more = [(x, np.int32(i)) for i in (1, 2, -1)]
    frozen(
        recorder,
        "case",
        lambda x, i: tf.switch_case(i, [lambda: x + 1, lambda: x * 2, lambda: -x]),
        x,
        np.int32(0),
        more=more,
    )
