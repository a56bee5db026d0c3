import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from vmp_backend.clustering import fixed_passes, k_means, weighted_k_means

TRUTH = np.arange(900) % 3
POINTS = (10 * TRUTH[:, None] + np.random.default_rng(0).normal(size=(900, 4))).astype(np.float32)


def test_clusters_are_found_in_order_of_level():
    assert (k_means(POINTS, 3) == TRUTH).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("repeats", [1, 20])
def test_fewer_distinct_points_than_clusters(repeats):
    points = np.tile(POINTS[:2], (repeats, 1))
    labels = k_means(points, 5)
    assert sorted(labels[:2]) == [0, 1] and (labels.reshape(-1, 2) == labels[:2]).all()


def test_a_point_of_no_weight_gets_no_cluster_of_its_own():
    points, weights = np.float32([[0], [1], [50]]), np.float32([1, 1, 1e-9])
    first, second, far = weighted_k_means(points, weights, 2)
    assert first != second == far


def test_scikit_learn_starts_no_threads():
    k_means(POINTS, 3)
    with threadpool_limits(4, "openmp"), fixed_passes():
        pools = [pool for pool in threadpool_info() if pool["user_api"] == "openmp"]
    assert 1 in [pool["num_threads"] for pool in pools]
