import numpy as np
import pytest
from scipy import sparse

from index.axes import main_axes


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(300, 120), (120, 300)])
def test_the_axes_hold_as_much_as_those_of_an_exact_decomposition(form, shape):
    rng = np.random.default_rng(0)
    matrix = (rng.normal(size=(shape[0], 70)) @ rng.normal(size=(70, shape[1])) + rng.normal(size=shape)).astype("f")
    axes = main_axes(form(matrix), 70)
    np.testing.assert_allclose(axes.T @ axes, np.eye(70), atol=1e-4)
    np.testing.assert_allclose(np.linalg.norm(matrix @ axes, axis=0), np.linalg.svdvals(matrix)[:70], rtol=1e-3)


@pytest.mark.parametrize(("shape", "count"), [((3, 50), 3), ((50, 2), 2), ((5, 0), 0)])
def test_a_small_matrix_gives_fewer_axes(shape, count):
    assert main_axes(sparse.csr_array(np.ones(shape, np.float32)), 8).shape == (shape[1], count)
