"""Wrote this folder with TensorFlow 2.22: a seeded STGAN of width 1, saved as training saves it, and its output."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_eager_execution()
here, random, counts = Path(__file__).parent, np.random.default_rng(0), Counter()


def variable(name, shape, mean, std):
    return tf.Variable(random.normal(mean, std, shape).astype("float32"), name=name)


def layer(scope, x, width, kernel=4, up=False, norm=False):
    kind = f"{scope}/Conv2d_transpose" if up else f"{scope}/Conv"
    name = f"{kind}_{counts[kind]}" if counts[kind] else kind
    counts[kind] += 1
    faces, side, _, inputs = x.shape
    channels = (width, inputs) if up else (inputs, width)
    weights = variable(f"{name}/weights", (kernel, kernel, *channels), 0, 1.5 / kernel / inputs**0.5)
    if up:
        x = tf.nn.conv2d_transpose(x, weights, (faces, 2 * side, 2 * side, width), 2)
    else:
        x = tf.nn.conv2d(x, weights, kernel - 2, "SAME")
    if not norm:
        return x + variable(f"{name}/biases", width, 0, 0.1)
    parts = {"moving_mean": 0, "moving_variance": 0.01, "beta": 0.2, "gamma": 0.1}
    values = (variable(f"{name}/BatchNorm/{part}", width, mean, 0.001) for part, mean in parts.items())
    return tf.nn.batch_normalization(x, *values, 1e-3)


def joined(*maps):
    return tf.concat([*maps, tf.ones_like(maps[0][..., :1]) * attributes[:, None, None]], 3)


image, attributes = (random.uniform(-1, 1, shape).astype("float32") for shape in [(1, 32, 32, 3), (1, 13)])
features = [tf.constant(image)]
for level in range(5):
    features.append(tf.nn.leaky_relu(layer("Genc", features[-1], 1 << level, norm=True)))
state, x = features[-1], joined(features[-1])
for feature in features[-2:0:-1]:
    width = feature.shape[-1]
    state = layer("Gstu", joined(state), width, up=True)
    reset, update = (tf.sigmoid(layer("Gstu", tf.concat([feature, state], 3), width, 3)) for _ in range(2))
    candidate = tf.tanh(layer("Gstu", tf.concat([feature, reset * state], 3), width, 3))
    shortcut, state = (1 - update) * state + update * candidate, reset * state
    x = joined(tf.nn.relu(layer("Gdec", x, 2 * width, up=True, norm=True)), shortcut)
output = tf.tanh(layer("Gdec", x, 3, up=True))

tf.train.AdamOptimizer().minimize(tf.reduce_sum(output), var_list=tf.trainable_variables()[:3])
variable("D/Conv/weights", (4, 4, 3, 1), 0, 1), tf.Variable(0, name="counter/counter")
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    prefix = here / "checkpoints/Epoch_(199)_(2844of2844).ckpt"
    tf.train.Saver().save(session, str(prefix), write_meta_graph=False, write_state=False)
    np.savez(here / "expected.npz", image=image, attributes=attributes, output=session.run(output))
(here / "setting.txt").write_text(json.dumps({"img_size": 128, "enc_dim": 1, "dec_dim": 1, "stu_dim": 1}))
