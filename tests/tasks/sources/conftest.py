"""A table of 60 rows of measurements, in three clusters."""

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def frame():
    values = np.random.default_rng(0).normal(size=(60, 4)) + np.arange(60)[:, None] % 3
    return pd.DataFrame(values, columns=list("abcd"))
