import numpy as np
import pytest
from jaxtyping import TypeCheckError

from mirnet_core.evaluation.metrics import label_f1
from mirnet_core.imaging.arrays import Box


def test_shapes_that_numpy_would_broadcast_are_refused_if_the_signature_forbids_them():
    truth = np.ones((4, 3), np.int8)
    assert label_f1(truth, np.ones((4, 3), bool)).tolist() == [1, 1, 1]
    with pytest.raises(TypeCheckError, match="decisions"):
        label_f1(truth, np.ones((1, 3), bool))


def test_a_method_refuses_a_wrong_dtype():
    with pytest.raises(TypeCheckError, match="mask"):
        Box.around(np.ones((4, 4)))
