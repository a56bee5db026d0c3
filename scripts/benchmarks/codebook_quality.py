"""Measure the built-in codebook against exact Ward, exhaustive search and k-means.

    python scripts/benchmarks/codebook_quality.py TRAINING_SPEECH TEST_SPEECH

k-means gets as many training frames as the codebook had, which takes a few minutes.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.cluster import hierarchy

import casa
from casa.compute import in_threads
from casa.metrics.intelligibility import stoi
from casa.models import codebooks
from casa.models.codebooks.corpus import find_sources, speech_frames
from casa.models.codebooks.encoding import encode_speech
from codebook.quantise import Quantiser
from codebook.tree import cluster_means
from codebook.ward import ward

SIZES = (100_000, 2048)
LLOYD_STEPS = 10


def analysed(folder, analysis):
    return in_threads(lambda path: speech_frames(path, analysis), find_sources(folder))


def squared_error(frames, entries, labels):
    return np.mean((frames - entries[labels]) ** 2, dtype=float)


def noise_db(frames, entries, exhaustive=False):
    labels = Quantiser.of(entries, exhaustive=exhaustive)(frames)
    return np.sqrt(squared_error(frames, entries, labels))


def against_exact_ward(frames):
    linkage = hierarchy.ward(frames.astype(float))
    exact, restricted = ward(frames, exact=True), ward(frames, exact=False)
    for size in (5000, 1000, 100):
        theirs = hierarchy.fcluster(linkage, size, "maxclust") - 1
        errors = [
            squared_error(frames, cluster_means(frames, labels), labels)
            for labels in (theirs, restricted.labels(size))
        ]
        same = len(set(zip(theirs, exact.labels(size), strict=True))) == size
        print(
            f"{len(frames):,} frames in {size:,} clusters: exact search is scipy's: {same}; "
            f"large-scale search has {errors[1] / errors[0] - 1:+.2%} squared error"
        )


def k_means(shuffled, size):
    """Lloyd's algorithm from random frames."""
    entries = shuffled[:size]
    for _ in range(LLOYD_STEPS):
        labels = np.unique(Quantiser.of(entries)(shuffled), return_inverse=True)[1]
        entries = cluster_means(shuffled, labels)
    return entries


def perplexities(book, sequences):
    source = np.concatenate([entries[:-1] for entries in sequences])
    target = np.concatenate([entries[1:] for entries in sequences])
    raw = book.counts.look_up(source, target) / np.maximum(book.counts.outgoing[source], 1)
    with np.errstate(divide="ignore"):
        unsmoothed, memoryless = (np.exp(-np.log(p).mean()) for p in (raw, book.frequency[target]))
    return (
        f"{book.perplexity(sequences):,.0f} smoothed, {memoryless:,.0f} memoryless, "
        f"{unsmoothed:,.0f} unsmoothed ({np.mean(raw == 0):.1%} of the steps were never counted)"
    )


def mean_stoi(book, folder):
    scores = []
    for path in find_sources(folder):
        scores.append(stoi(encode_speech(book, path)[0], casa.read_audio(path)[0][0]))
    return np.mean(scores)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("training", type=Path)
    parser.add_argument("test", type=Path, help="other talkers, at 16 kHz")
    args = parser.parse_args()
    full = codebooks.load()
    clips = analysed(args.test, full.analysis)
    test, training = np.concatenate(clips), np.concatenate(analysed(args.training, full.analysis))
    training = training[np.random.default_rng(0).permutation(len(training))[: full.sizes.sum()]]
    against_exact_ward(training[:20_000])
    excess = (noise_db(test, full.spectra_db) / noise_db(test, full.spectra_db, True)) ** 2 - 1
    print(f"Quantising has {excess:+.2%} squared error over exhaustive search")
    for size in SIZES:
        book = full.cut(size)
        quantiser = Quantiser.of(book.spectra_db)
        print(f"{size:,} entries")
        print(f"  noise: Ward {noise_db(test, book.spectra_db):.2f} dB", end=", ")
        print(f"k-means {noise_db(test, k_means(training, size)):.2f} dB")
        print(f"  perplexity: {perplexities(book, [quantiser(clip) for clip in clips])}")
        print(f"  STOI: {mean_stoi(book, args.test):.3f}", flush=True)


if __name__ == "__main__":
    main()
