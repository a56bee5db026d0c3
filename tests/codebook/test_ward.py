import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist

from codebook import CodebookError
from codebook.quantise import Quantiser
from codebook.search import make_index, nearest
from codebook.tree import cluster_means
from codebook.ward import ward


def spectra(count, seed=0):
    """Like speech: a few smooth directions of large variance, and noise in every band."""
    random = np.random.default_rng(seed)
    shapes = np.cos(np.pi * np.outer(np.arange(8), np.linspace(0, 1, 58)))
    smooth = random.normal(size=(count, 8)) * (12 / np.arange(1, 9)) @ shapes
    return (smooth + random.normal(-25, 2, (count, 58))).astype(np.float32)


def scatter(frames, labels):
    return np.sum((frames - cluster_means(frames, labels)[labels]) ** 2, dtype=float)


def scipy_labels(linkage, size):
    return hierarchy.fcluster(linkage, size, "maxclust") - 1


@given(st.integers(2, 300), st.integers(1, 58), st.integers(0, 1000))
def test_small_inputs_give_the_clusters_of_scipy_at_every_size(count, bands, seed):
    frames = spectra(count, seed)[:, :bands]
    tree, linkage = ward(frames), hierarchy.ward(frames.astype(float))
    for size in {1, 2, count // 10 + 1, count // 2, count - 1}:
        assert len(set(zip(tree.labels(size), scipy_labels(linkage, size), strict=True))) == size
        assert tree.labels(size).max() == size - 1


@pytest.mark.slow
def test_the_large_scale_search_loses_under_two_percent():
    frames = spectra(6000)
    tree, linkage = ward(frames, exact=False), hierarchy.ward(frames.astype(float))
    for size in (1500, 300):
        exact = scatter(frames, scipy_labels(linkage, size))
        assert scatter(frames, tree.labels(size)) < 1.02 * exact


@pytest.mark.slow
def test_the_tree_does_not_depend_on_the_threads(monkeypatch):
    frames, trees = spectra(17_000), []
    for threads in (1, 3):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        trees.append(ward(frames, exact=False))
    np.testing.assert_array_equal(trees[0].order, trees[1].order)
    np.testing.assert_array_equal(trees[0].split_rank, trees[1].split_rank)


@pytest.mark.parametrize("exact", [True, False])
def test_identical_frames_share_one_cluster(exact):
    kinds = np.random.default_rng(0).integers(-700, 700, 5000).clip(min=0)
    distinct = len(set(kinds))
    labels = ward(spectra(700)[kinds], exact=exact).labels(distinct)
    assert len(set(zip(kinds, labels, strict=True))) == distinct == len(set(labels))


@pytest.mark.parametrize("frames", [np.zeros((0, 3)), np.zeros(3), np.full((4, 3), np.nan)])
def test_unusable_frames_are_refused(frames):
    with pytest.raises(CodebookError, match="finite values"):
        ward(frames)


@given(st.integers(1, 300), st.integers(1, 5))
def test_search_orders_points_by_wards_criterion(count, wanted):
    points, queries = spectra(count), spectra(20, seed=1)
    random = np.random.default_rng(0)
    weights, own = 1 / random.integers(1, 9, count), 1 / random.integers(1, 9, 20)
    found = nearest(make_index(points, weights), queries, wanted, weights=own)
    cost = cdist(queries, points, "sqeuclidean") / (own[:, None] + weights)
    np.testing.assert_array_equal(found[:, :count], cost.argsort(axis=1)[:, :wanted])
    assert np.all(found[:, count:] == -1)


def test_quantising_in_cells_is_within_one_percent_of_exhaustive_search():
    entries, frames = spectra(12_000), spectra(1000, seed=1)
    quantiser = Quantiser.of(entries)
    assert quantiser.index.centres is not None
    least = cdist(frames, entries, "sqeuclidean").min(axis=1).sum()
    assert np.sum((frames - entries[quantiser(frames)]) ** 2) < 1.01 * least
    with pytest.raises(CodebookError, match="57 bands"):
        quantiser(frames[:, 1:])
