"""The built-in model computes what the publisher's does, and the same for an image every time."""

import numpy as np
import onnx
import pytest

from anlle.tasks.features.builtin.encoder import encode, session_of
from anlle.tasks.features.builtin.graph import serialised_model
from anlle.tasks.features.builtin.weights import REPOSITORY, REVISION
from support.models import photographs

# One worker imports torch.
pytestmark = pytest.mark.xdist_group("models")
PICTURES = photographs(6)


@pytest.fixture(scope="module")
def in_float32(builtin_model):
    session = session_of(serialised_model(builtin_model, quantised=False))
    return np.stack([session.run(None, {"picture": each})[0].ravel() for each in PICTURES])


def test_in_float32_the_graph_gives_the_vectors_of_transformers(transformers, in_float32):
    import torch

    processor = transformers.BitImageProcessorPil.from_pretrained(REPOSITORY, revision=REVISION)
    network = transformers.Dinov2Model.from_pretrained(REPOSITORY, revision=REVISION)
    inputs = processor(list(PICTURES), do_resize=False, do_center_crop=False, return_tensors="pt")
    with torch.inference_mode():
        np.testing.assert_allclose(in_float32, network(**inputs).pooler_output, atol=1e-3)


def test_eight_bits_keep_the_direction_and_length_of_a_vector(in_float32):
    vectors = encode(PICTURES, 2)
    assert (vectors.shape, vectors.dtype) == ((6, 384), np.float32)
    lengths, exact_lengths = np.linalg.norm([vectors, in_float32], axis=2)
    assert ((vectors * in_float32).sum(axis=1) / lengths / exact_lengths).min() > 0.97
    np.testing.assert_allclose(lengths, exact_lengths, rtol=0.03)


def test_no_pair_of_products_overflows_16_bits(builtin_model):
    constants = onnx.load_from_string(serialised_model(builtin_model)).graph.initializer
    matrices = [each for each in map(onnx.numpy_helper.to_array, constants) if each.dtype == "int8"]
    assert sum(each.size for each in matrices) == 12 * 12 * 384**2
    assert 2 * 255 * max(np.abs(each.astype(int)).max() for each in matrices) < 2**15


def test_a_vector_depends_on_neither_the_batch_nor_the_workers(builtin_model):
    together = encode(PICTURES[:4], 1)
    np.testing.assert_array_equal(encode(PICTURES[3::-1], 3), together[::-1])
    np.testing.assert_array_equal(encode(np.asfortranarray(PICTURES[2:3]), 2), together[2:3])


def test_a_blank_picture_has_a_vector(builtin_model):
    blanks = np.stack([np.full((224, 224, 3), level, np.uint8) for level in (0, 255)])
    assert np.isfinite(encode(blanks, 2)).all()


def test_no_pictures_give_no_vectors():
    assert encode(PICTURES[:0], 2).shape == (0, 384)
