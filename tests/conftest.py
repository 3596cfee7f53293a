import os

# Tests run side by side on tiny arrays, where more threads only fight for the cores.
for _name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(_name, "1")

import numpy as np
import pytest
import sklearn
from sklearn.datasets import make_classification


@pytest.fixture(params=range(12))
def rng(request):
    """Runs a property test under a dozen fixed seeds."""
    return np.random.default_rng(request.param)


@pytest.fixture
def data():
    return make_classification(300, 6, weights=[0.7], class_sep=0.7, random_state=0)


@pytest.fixture
def three_classes():
    return make_classification(300, 6, n_informative=4, n_classes=3, random_state=0)


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield
