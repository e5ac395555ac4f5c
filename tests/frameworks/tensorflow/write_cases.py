"""Writes TensorFlow's cases. See recorder.py."""

import os

os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="0")

import architectures
import control_flow
import operators
import real_models
import saved_models
import tensorflow as tf
from recorder import Recorder

tf.get_logger().setLevel("ERROR")
tf.config.threading.set_inter_op_parallelism_threads(1)
tf.config.threading.set_intra_op_parallelism_threads(1)
recorder = Recorder()
for module in [architectures] if recorder.is_large else [operators, control_flow, saved_models, real_models]:
    module.record(recorder)
recorder.finish()
