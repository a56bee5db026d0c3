from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from codebook import Analysis, CodebookError, count_transitions
from codebook.backoff import transition_probability
from codebook.entries import cluster
from codebook.sampler import Sampler

SIZE = 40
FRAMES = np.random.default_rng(0).normal(0, 10, (400, 3)).astype(np.float32)
sequences = st.lists(st.lists(st.integers(0, SIZE - 1), max_size=60), max_size=4)


@pytest.fixture(scope="module")
def tree():
    return cluster(FRAMES, SIZE, Analysis())


def counted(tree, lists):
    return replace(tree, counts=count_transitions([np.array(s, int) for s in lists], SIZE))


def dense(counts):
    return counts.look_up(*np.indices((counts.n_entries,) * 2))


@given(sequences)
@pytest.mark.slow
def test_counts_are_those_inside_each_sequence(tree, lists):
    table = dense(counted(tree, lists).counts)
    expected = Counter(pair for entries in lists for pair in pairwise(entries))
    assert {pair: table[pair] for pair in zip(*table.nonzero(), strict=True)} == expected


@given(sequences, st.integers(1, SIZE))
def test_a_cut_has_the_counts_of_the_relabelled_sequences(tree, lists, size):
    relabelled = [tree.labels(size)[np.array(entries, int)] for entries in lists]
    np.testing.assert_array_equal(
        dense(counted(tree, lists).cut(size).counts), dense(count_transitions(relabelled, size))
    )


def test_a_cut_is_the_codebook_built_at_that_size(tree):
    small, direct = tree.cut(20).cut(7), cluster(FRAMES, 7, Analysis())
    np.testing.assert_allclose(small.spectra_db, direct.spectra_db, atol=0.5)
    np.testing.assert_array_equal(small.sizes, direct.sizes)
    assert tree.cut(1000) is tree


def test_the_noise_of_a_cut_is_that_of_its_frames(tree):
    entries = np.tile(np.arange(SIZE), 200)
    frames = tree.spectra_db[entries] + np.random.default_rng(1).normal(0, 2, (len(entries), 3))
    small = replace(counted(tree, [entries]), noise_db=np.full(3, 2.0)).cut(5)
    error = frames - small.spectra_db[tree.labels(5)[entries]]
    np.testing.assert_allclose(small.noise_db, np.sqrt(np.mean(error**2, axis=0)), rtol=0.02)


@given(sequences, st.integers(1, SIZE))
def test_no_entry_is_a_dead_end_and_both_forms_of_the_model_agree(tree, lists, size):
    book = counted(tree, lists).cut(size)
    matrix = book.transition_matrix()
    assert matrix.min() > 0
    np.testing.assert_allclose(matrix.sum(axis=1), 1, rtol=1e-5)
    pairs = np.indices((size, size)).reshape(2, -1)
    np.testing.assert_allclose(transition_probability(book.levels(), *pairs), matrix.ravel(), 1e-5)


def test_with_many_counts_the_model_is_the_chain_that_made_them(tree):
    walk = np.cumsum(np.random.default_rng(0).integers(0, 2, 200_000)) % SIZE
    book = counted(tree, [walk])
    chain = (np.eye(SIZE) + np.roll(np.eye(SIZE), 1, axis=1)) / 2
    np.testing.assert_allclose(book.transition_matrix(), chain, atol=0.03)
    assert book.perplexity([walk]) == pytest.approx(2, rel=0.01)


@pytest.mark.slow
def test_the_sampler_draws_from_the_matrix(tree):
    random = np.random.default_rng(0)
    book = counted(tree, [np.cumsum(random.integers(-2, 4, 600)) % (SIZE - 3)])
    sampler, matrix = Sampler.of(book), book.transition_matrix().astype(float)

    def assert_fit(drawn, probability):
        expected = probability / probability.sum() * len(drawn)
        assert stats.chisquare(np.bincount(drawn, minlength=SIZE), expected).pvalue > 1e-3

    for entry in (0, 17, SIZE - 1):
        bits = random.integers(2**32, size=(3, 200_000), dtype=np.uint32)
        assert_fit(sampler.following(np.full(200_000, entry, np.int32), bits), matrix[entry])
    assert_fit(sampler.first(bits[0]), book.frequency)
    with pytest.raises(CodebookError):
        sampler.following(np.array([SIZE], np.int32), bits[:, :1])
