import json
import shutil
from importlib.resources import files as package_files

import h5py
import numpy as np
import pytest
import soundfile
import soxr

from casa.errors import InputError
from casa.models.codebooks import building, corpus, encoding, files
from casa.models.codebooks.building import build_codebook, count_codebook
from casa.models.codebooks.encoding import encode_speech
from casa.models.codebooks.files import load_codebook, save_codebook
from codebook.quantise import Quantiser

RATE = 16000


@pytest.fixture(scope="module")
def clips():
    """Six clips of real speech, of 1.5 s and 121 frames each."""
    talkers = [
        soundfile.read(package_files("casa.scenes") / "speech" / f"{name}.flac")[0]
        for name in ("english", "italian")
    ]
    return [clip for talker in talkers for clip in np.split(talker[8000:80_000], 3)]


@pytest.fixture
def speech(tmp_path, clips):
    (tmp_path / "speech" / "more").mkdir(parents=True)
    for name, clip in zip(("a", "b", "c é", "d.1", "more/a", "more/f"), clips, strict=True):
        soundfile.write(tmp_path / "speech" / f"{name}.WAV", clip, RATE, "FLOAT")
    return tmp_path / "speech"


@pytest.fixture(scope="module")
def book(clips):
    return build_codebook(clips, rate=RATE, entries=100).codebook


@pytest.fixture
def book_file(tmp_path, book):
    save_codebook(book, tmp_path / "saved.h5")
    return tmp_path / "saved.h5"


def assert_same(first, second):
    np.testing.assert_allclose(first.spectra_db, second.spectra_db, atol=0.01)
    np.testing.assert_allclose(first.noise_db, second.noise_db, atol=0.01)
    np.testing.assert_array_equal(first.split_rank, second.split_rank)
    np.testing.assert_array_equal(first.counts.keys, second.counts.keys)
    np.testing.assert_array_equal(first.counts.count, second.counts.count)


def test_build_clusters_some_frames_and_counts_all_within_each_file(run_casa, speech, tmp_path):
    output = tmp_path / "new" / "book.h5"
    arguments = (speech, speech / "a.WAV", "-o", output, "--entries", 30, "--frames", 500)
    assert run_casa("codebook", "build", *arguments).status == 0
    facts = json.loads(run_casa("codebook", "info", output, "--json").out)
    assert (facts["entries"], facts["frames"], facts["transitions"]) == (30, 500, 6 * 120)
    assert "720 counted" in run_casa("codebook", "info", output).out
    assert list(output.parent.iterdir()) == [output]


def test_files_and_arrays_give_one_codebook_which_survives_saving(speech, book, tmp_path):
    build_codebook(speech, tmp_path / "book.h5", entries=100)
    assert_same(load_codebook(tmp_path / "book.h5"), book)


@pytest.mark.parametrize(
    "change",
    [
        lambda clip: (clip * 1e-4 + 1e-5, RATE),
        lambda clip: (soxr.resample(clip, RATE, 44100), 44100),
        lambda clip: (np.pad(clip, (9000, 700)), RATE),
        lambda clip: (np.stack([0 * clip, clip, 0.1 * clip[::-1]]), RATE),
    ],
)
def test_level_rate_silence_and_channels_do_not_change_the_frames(clips, book, change):
    samples, rate = change(clips[0])
    changed = corpus.speech_frames(samples, book.analysis, rate)
    clean = corpus.speech_frames(clips[0], book.analysis, RATE)
    assert np.abs(changed - clean).mean() < 0.1


def test_unreadable_files_are_listed_and_change_nothing(run_casa, speech, book, tmp_path):
    (speech / "broken.flac").write_bytes(b"not audio")
    (speech / "gone.wav").symlink_to("nowhere")
    (speech / "._a.WAV").write_bytes(b"resource fork")
    (speech / "notes.txt").write_text("a transcript")
    soundfile.write(speech / "silent.wav", np.zeros(RATE), RATE)
    run = run_casa("codebook", "build", speech, "-o", tmp_path / "book.h5", "--entries", 100)
    assert "3 more skipped" in run.out
    assert "broken.flac is damaged" in run.err and "silent.wav is silent" in run.err
    assert_same(load_codebook(tmp_path / "book.h5"), book)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--entries", 5000), "Too little speech for 5,000 entries"),
        (("--entries", 50, "--frames", 20), "20 frames cannot make 50 entries"),
        (("--entries", 0), "from 1 to 1,000,000"),
        (("--frames", 10**9), "from 1 to 10,000,000"),
        (("--seed", -1), "seed"),
        (("--jobs", 0), "jobs"),
        (("absent.wav",), "no file or folder absent.wav"),
    ],
)
def test_impossible_builds_are_refused_and_leave_nothing(run_casa, speech, options, message):
    run = run_casa("codebook", "build", speech, "-o", speech.parent / "book.h5", *options)
    assert message in run.error
    assert list(speech.parent.iterdir()) == [speech]


def test_no_job_overwrites_an_input(run_casa, speech, book_file):
    clip = speech / "a.WAV"
    before = clip.read_bytes(), book_file.read_bytes()
    for arguments in (
        ("build", speech, "-o", clip),
        ("count", book_file, speech, "-o", book_file),
        ("encode", book_file, clip, "-o", clip),
    ):
        assert "overwrite" in run_casa("codebook", *arguments).error
    assert "named like audio" in run_casa("codebook", "build", speech / "more", "-o", clip).error
    assert before == (clip.read_bytes(), book_file.read_bytes())


def interrupt(*_, **__):
    raise KeyboardInterrupt


def test_an_interrupted_build_repeats_no_finished_step(speech, book, tmp_path, monkeypatch):
    output = tmp_path / "book.h5"
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(building, "with_counts", interrupt)
        build_codebook(speech, output, entries=100)
    assert not output.exists()
    monkeypatch.setattr(corpus, "speech_frames", None)
    monkeypatch.setattr(building, "cluster", None)
    assert_same(build_codebook(speech, output, entries=100).codebook, book)
    assert sorted(tmp_path.iterdir()) == [output, speech]


def test_resuming_redoes_what_changed_or_was_damaged(speech, clips, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(building, "with_counts", interrupt)
        build_codebook(speech, tmp_path / "book.h5", entries=50)
    for kept in sorted(tmp_path.glob(".*/*.npy"))[:2]:
        kept.write_bytes(kept.read_bytes()[:1000])
    soundfile.write(speech / "a.WAV", clips[0][::-1], RATE, "FLOAT")
    resumed = build_codebook(speech, tmp_path / "book.h5", entries=50).codebook
    assert_same(resumed, build_codebook(speech, entries=50).codebook)


@pytest.mark.slow
def test_two_processes_write_the_same_file(speech, tmp_path):
    for copy in range(3):
        shutil.copytree(speech / "more", speech / f"copy{copy}")
        shutil.copy(speech / "b.WAV", speech / f"b{copy}.wav")
    shutil.copytree(speech / "more", speech / "last")
    for jobs in (1, 2):
        build_codebook(speech, tmp_path / f"{jobs}.h5", entries=50, frames=900, jobs=jobs)
    assert (tmp_path / "1.h5").read_bytes() == (tmp_path / "2.h5").read_bytes()


def test_count_keeps_the_spectra_and_replaces_the_transitions(run_casa, book_file, book, speech):
    output = speech.parent / "counted.h5"
    assert run_casa("codebook", "count", book_file, speech / "a.WAV", "-o", output).status == 0
    counted = load_codebook(output)
    frames = corpus.speech_frames(speech / "a.WAV", book.analysis)
    entries = ((frames[:, None] - book.spectra_db) ** 2).sum(-1).argmin(1)
    np.testing.assert_array_equal(counted.spectra_db, book.spectra_db)
    np.testing.assert_array_equal(counted.counts.outgoing, np.bincount(entries[:-1], None, 100))
    error = np.sqrt(np.mean((frames - book.spectra_db[entries]) ** 2, axis=0))
    np.testing.assert_allclose(counted.noise_db, error, atol=0.01)


def test_counting_the_training_speech_again_changes_nothing(book, clips):
    assert_same(count_codebook(book, clips, rate=RATE).codebook, book)


def test_encoded_speech_has_the_form_of_the_input_and_quantised_spectra(run_casa, clips, tmp_path):
    source, output = tmp_path / "in.flac", tmp_path / "out.wav"
    clip = soxr.resample(np.concatenate(clips[:3]), RATE, 22050) / 2
    soundfile.write(source, np.stack([clip, 0 * clip], axis=1), 22050)
    run = run_casa("codebook", "encode", "builtin", source, "-o", output, "--entries", 2048)
    coded, rate = soundfile.read(output)
    assert (run.status, rate, coded.shape) == (0, 22050, (len(clip), 2))
    assert np.corrcoef(coded[:, 0], clip)[0, 1] > 0.6 and not coded[:, 1].any()
    assert 0.5 < coded[:, 0].std() / clip.std() < 1.1
    book = load_codebook(None, 2048)
    before, after = (corpus.speech_frames(path, book.analysis) for path in (source, output))
    quantised = book.spectra_db[Quantiser.of(book.spectra_db)(before)]
    assert np.std(after - quantised) < np.std(after - before)


def test_encoding_in_blocks_leaves_no_seam(book, clips, monkeypatch):
    whole = encode_speech(book, clips[0], rate=RATE)
    monkeypatch.setattr(encoding, "_SECONDS_AT_ONCE", 1)
    np.testing.assert_allclose(encode_speech(book, clips[0], rate=RATE), whole, atol=1e-5)
    assert whole.shape == clips[0].shape


@pytest.mark.slow
def test_the_built_in_is_full_size_and_its_stored_cuts_are_its_own():
    full = load_codebook()
    assert (full.n_entries, full.sizes.sum()) == (100_000, 2_000_000)
    assert full.counts.total >= 2_500_000 and files.BUILT_IN.stat().st_size < 13e6
    for size in (300, 2048):
        assert_same(load_codebook(None, size), full.cut(size))


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("spectra", lambda values: values[:, :-1]),
        ("spectra", lambda values: values * np.nan),
        ("split_rank", lambda values: values // 2),
        ("sizes", lambda values: 0 * values),
        ("noise_db", lambda values: values * np.nan),
        ("pairs", lambda values: values + 1),
        ("target_steps", lambda values: values * 0 + 99),
        ("target_steps", lambda values: values * 0),
        ("counts", lambda values: values.astype(int) * 10**6),
    ],
)
def test_a_file_that_breaks_the_format_is_refused(book_file, name, change):
    with h5py.File(book_file, "r+") as file:
        file[name] = change(file.pop(name)[()])
    with pytest.raises(InputError, match="is damaged"):
        load_codebook(book_file)


def test_cut_off_foreign_and_newer_files_are_refused(run_casa, book_file, speech, tmp_path):
    (tmp_path / "cut.h5").write_bytes(book_file.read_bytes()[:-2000])
    assert "is damaged" in run_casa("codebook", "info", tmp_path / "cut.h5").error
    assert "not a casa codebook" in run_casa("codebook", "info", speech / "a.WAV").error
    with h5py.File(book_file, "r+") as file:
        file["analysis"].attrs["hop"] = 0
    assert "analysis settings" in run_casa("codebook", "info", book_file).error
    with h5py.File(book_file, "r+") as file:
        file.attrs["format_version"] = 2
    assert "newer" in run_casa("codebook", "info", book_file).error
