"""Measure the figures of the manual, and write each table to WORK/<part>.md.

    python scripts/benchmarks/figures.py REFERENCE WORK [--only PART ...]

REFERENCE holds `data`, and in `referee` the programs that render the reference scenes, run the
peers and score. Scenes that WORK has already are used again. All parts take about two hours.
"""

import argparse
import json
import logging
import re
import subprocess
import sys
import tempfile
from contextlib import redirect_stdout
from functools import partial
from itertools import chain
from pathlib import Path

from joblib import Parallel, delayed, parallel_config

import casa

HERE = Path(__file__).parent
SEEDS = {"everyday": 44, "laboratory": 7}
LIVE_KINDS = (
    "talk2", "talk4", "dinner3", "wearer3", "live2", "far2", "street1", "street2", "mono",
    "still2", "moving2", "crossing2", "headturn2", "still3", "moving3", "room2", "roomwalk2",
)  # fmt: skip


def run(script, *words):
    command = [sys.executable, "-B", script, *map(str, words)]
    print(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout, flush=True)


def scenes(args, group):
    if not (folder := args.work / group).exists():
        script, count = ("everyday.py", 12) if group == "everyday" else ("scenes.py", 6)
        run(args.reference / "referee" / script, folder, "--seed", SEEDS[group], "--count", count)
    return folder


def kind_of(scene):
    return scene.name.split("-")[0]


def separate(scene, output, live=False, count=False, head=False):
    """casa sees the mixture; with one microphone also a clip of the noise; and what is asked."""
    truth, options = json.loads((scene / "truth.json").read_text()), {}
    if kind_of(scene) == "mono":
        options["sources"] = {"noise": scene / "noise_clip.wav"}
    elif count:
        options["voices"] = len(list(scene.glob("image_*.wav")))
    if head:
        if not truth.get("head"):
            return
        options["hrtf"] = truth["head"]
    logging.getLogger("casa").setLevel(logging.ERROR)
    output.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output) as scratch:
        result = casa.separate(scene / "mix.wav", scratch, live=live, report=False, **options)
        result.folder.rename(output / scene.name)


def score(args, group, rows, wanted=lambda scene: True):
    """A row of the referee's tables for each set of options."""
    folder = scenes(args, group)
    chosen = list(filter(wanted, sorted(folder.iterdir())))
    with tempfile.TemporaryDirectory(dir=args.work) as results:
        with parallel_config("loky", inner_max_num_threads=1):
            Parallel(-1)(
                delayed(separate)(scene, Path(results, row), **options)
                for row, options in rows.items()
                for scene in chosen
            )
        run(args.reference / "referee/score.py", folder, results, "--json", args.values)


def live(args, group):
    score(args, group, {"live": {"live": True}}, lambda scene: kind_of(scene) in LIVE_KINDS)


def laboratory(args):
    rows = {"own head": {"count": True, "head": True}, "no head": {"count": True}}
    score(args, "laboratory", rows)


def ablation(args):
    """With WORK/plain_voice.npz from `build_networks.py`, also without any codebook."""
    parts = "--without", "yaw", "voices", "hindsight", "post_filter", "--particles", 1, 4, 16
    plain = ("--plain-voice", file) if (file := args.work / "plain_voice.npz").exists() else ()
    run(
        HERE / "tracker_ablation.py", scenes(args, "everyday"), "--kinds", "dinner3", *parts, *plain
    )


def enrolment(args):
    heads = sorted(args.reference.glob("data/hrtf/cipic_subject_???.sofa"))
    speech = args.reference / "data/speech/test"
    run(HERE / "enrolment.py", speech, "--heads", *heads, "--seed", 2, "--seconds", 40)


def ears(args):
    patterns = {
        "laboratory": ["still2-[0-2]", "room2-[0-2]"],
        "everyday": ["street2-[0-2]", "talk2-[0-2]"],
    }
    chosen = [
        sorted(scenes(args, group).glob(name)) for group in patterns for name in patterns[group]
    ]
    run(HERE / "unequal_ears.py", *chain(*chosen))


def speed(args):
    folders = scenes(args, "everyday"), scenes(args, "laboratory")
    run(HERE / "peers_speed.py", args.reference / "referee/peers.py", *folders)


def activity(args):
    with tempfile.TemporaryDirectory() as folder:
        for kind in ("talk2", "dinner3", "wearer3", "street1", "street2"):
            for scene in scenes(args, "everyday").glob(f"{kind}-[01]"):
                Path(folder, scene.name).symlink_to(scene.resolve())
        run(HERE / "tracker_quality.py", folder)


def one_microphone(args):
    data, script = args.reference / "data", HERE / "soundscaping.py"
    (peer,) = data.glob("models/*unas*.onnx")
    chosen = sorted(scenes(args, "laboratory").glob("mono-*"))
    run(script, "quality", *chosen, "--peer", peer, "--only", "vmp")
    for job in ("named", "talkers"):
        run(script, job, data / "speech/test", data / "noise", "--only", "vmp")


def commands(args):
    two, one = scenes(args, "everyday") / "talk2-0", scenes(args, "laboratory") / "mono-0"
    run(HERE / "commands.py", two / "mix.wav", one / "mix.wav", one / "noise_clip.wav")


def length(args):
    """The meeting of the examples, with the reference talkers and a head that is not given."""
    if not (scene := args.work / "meeting").exists():
        data, file = args.reference.resolve() / "data", args.work / "meeting.toml"
        text = (HERE.parents[1] / "examples/meeting.toml").read_text()
        text = re.sub(r"(?m)^speed = .*", "", text).replace('"builtin"', f'"{data}/speech/test"')
        file.write_text(f'head = "{data}/hrtf/cipic_subject_021.sofa"\n{text}')
        casa.render_scenes(file, scene)
    run(HERE / "length.py", scene, "--minutes", 120)


def stream(args, measure, patterns, *options):
    """A measure of `live.py`, on the scenes of either group that match."""
    groups = scenes(args, "everyday"), scenes(args, "laboratory")
    chosen = [scene for name in patterns for each in groups for scene in sorted(each.glob(name))]
    run(HERE / "live.py", measure, *chosen, *options)


def delay(args):
    kinds = "moving2", "still3", "street1", "street2", "mono"
    plot = HERE.parents[1] / "docs/images/live_delay.png"
    stream(args, "delay", [f"{kind}-[0-3]" for kind in kinds], "--offline", "-o", plot)


def aided(args):
    stream(args, "aided", ["street2-[01]", "dinner3-0"], "--seconds", 10)


PARTS = {
    "everyday": partial(score, group="everyday", rows={"offline": {}}),
    "laboratory": laboratory,
    "live-everyday": partial(live, group="everyday"),
    "live-laboratory": partial(live, group="laboratory"),
    "delay": delay,
    "lock": partial(stream, measure="lock", patterns=["talk4-[0-3]", "dinner3-[0-3]"]),
    "hour": partial(stream, measure="hour", patterns=["dinner3-0"]),
    "load": partial(stream, measure="load", patterns=["talk4-0", "still4-0"]),
    "aided": aided,
    "ablation": ablation,
    "activity": activity,
    "one-microphone": one_microphone,
    "enrolment": enrolment,
    "ears": ears,
    "speed": speed,
    "commands": commands,
    "length": length,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("reference", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    for part in args.only:
        args.values = args.work / f"{part}.json"
        with (args.work / f"{part}.md").open("w") as table, redirect_stdout(table):
            PARTS[part](args)
        print(part, (args.work / f"{part}.md").read_text(), sep="\n", flush=True)


if __name__ == "__main__":
    main()
