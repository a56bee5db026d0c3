// The controls, and what they change.

const SLIDER_DB = [-40, 20];
const SPANS_S = [2, 5, 10, 30, 60, 300, 1800];
const LONGEST_SPECTROGRAM_S = 60;
const PLAYBACK_PEAK = 0.25; // of the recording, whatever its own scale: 12 dB of room to boost
const SKIP_S = 5;

const byId = (id) => document.getElementById(id);
const floats = (text) => new Float32Array(decodeBase64(text));
const fromTemplate = (id) => byId(id).content.firstElementChild.cloneNode(true);

const data = JSON.parse(byId("data").textContent);
const sources = data.sources.map((source) => {
  const outline = floats(source.outline);
  return { ...source, outline, peak: outline.reduce((a, b) => Math.max(a, b)), solo: false };
});
const tracks = data.tracks && {
  time: floats(data.tracks.time),
  voices: data.tracks.voices.map((voice, index) => ({
    colour: sources[index].colour,
    ...Object.fromEntries(Object.entries(voice).map(([key, text]) => [key, floats(text)])),
  })),
};
const mixPeak = data.mixPeak || 1;
const pieces = new Pieces(data);
const player = new Player(data, pieces, followPlayback, showProblem);
const spectrograms = new Spectrograms(data.rate, mixPeak);
let view = null;
let original = false;
let nextFrame = 0;

function showProblem(error) {
  byId("problem").textContent = error.message;
}

function gainDbOf(source) {
  const silent = source.muted || (!source.solo && sources.some((other) => other.solo));
  return silent ? -Infinity : source.gainDb;
}

function applyMix() {
  const gains = sources.map((source) => (original ? 1 : 10 ** (gainDbOf(source) / 20)));
  // The mix is also the recording plus each source's change, which bounds its peak more tightly.
  const bound = (offset) =>
    sources.reduce((sum, { peak }, k) => sum + Math.abs(gains[k] - offset) * peak, offset * mixPeak);
  const excess = Math.max(1, (Math.min(bound(0), bound(1)) * PLAYBACK_PEAK) / mixPeak);
  player.setWeights(gains.map((gain) => (gain * PLAYBACK_PEAK) / mixPeak / excess));
  const lowered = (20 * Math.log10(excess)).toFixed(1);
  byId("headroom").textContent = excess > 1 ? `Playing ${lowered} dB lower, so as not to clip.` : "";
  byId("original").setAttribute("aria-pressed", original);
  sources.forEach((source, index) => {
    const { strip, lane, gainDb } = source;
    const text = `${gainDb > 0 ? "+" : ""}${gainDb} dB`;
    strip.querySelector("output").textContent = text;
    strip.querySelector("input").value = gainDb;
    strip.querySelector("input").setAttribute("aria-valuetext", text);
    strip.querySelector(".mute").setAttribute("aria-pressed", source.muted);
    strip.querySelector(".solo").setAttribute("aria-pressed", source.solo);
    for (const part of [strip, lane]) part.classList.toggle("silent", gains[index] === 0);
  });
  const named = sources.map((source) => [source.name, gainDbOf(source)]);
  byId("command").textContent = remixCommand(location, named, navigator.platform.startsWith("Win"));
  byId("copy").textContent = "Copy";
  followPlayback();
}

function change(source, settings) {
  Object.assign(source, settings);
  original = false;
  applyMix();
}

// A muted source that is soloed should be heard.
const toggleSolo = (source) => change(source, { solo: !source.solo, muted: source.solo && source.muted });
const toggleMute = (source) => change(source, { muted: !source.muted });
const togglePlay = () => (player.playing ? player.pause() : player.play());

function toggleOriginal() {
  original = !original;
  applyMix();
}

function addSource(source) {
  const strip = (source.strip = fromTemplate("strip"));
  const lane = (source.lane = fromTemplate("lane"));
  for (const part of [strip, lane]) {
    part.style.setProperty("--colour", source.colour);
    part.querySelector("b").textContent = source.name;
  }
  const [slider, mute, solo] = ["input", ".mute", ".solo"].map((part) => strip.querySelector(part));
  const labelled = [
    [strip, "Source"],
    [slider, "Gain of"],
    [mute, "Mute"],
    [solo, "Solo"],
    [lane.querySelector("canvas"), "Sound of"],
  ];
  for (const [part, words] of labelled) part.setAttribute("aria-label", `${words} ${source.name}`);
  slider.min = Math.min(SLIDER_DB[0], Math.floor(source.gainDb));
  slider.max = Math.max(SLIDER_DB[1], Math.ceil(source.gainDb));
  slider.style.setProperty("--unity", -slider.min / (slider.max - slider.min));
  slider.oninput = () => change(source, { gainDb: slider.valueAsNumber });
  slider.ondblclick = () => change(source, { gainDb: 0 });
  mute.onclick = () => toggleMute(source);
  solo.onclick = () => toggleSolo(source);
  byId("mixer").append(strip);
  byId("lanes").append(lane);
}

/** Move the playhead, and turn to the stretch of time that holds it. */
function followPlayback() {
  const { position, duration } = player;
  const span = Number(byId("zoom").value);
  if (!view || position < view.start || position > view.start + span + 1e-6) {
    view = { start: Math.min(Math.floor(position / span) * span, duration - span), span };
    drawView();
  }
  byId("play").textContent = player.playing ? "Pause" : "Play";
  byId("clock").textContent = `${clockText(position, 1)} / ${clockText(duration, 1)}`;
  byId("seek").value = position;
  byId("seek").setAttribute("aria-valuetext", clockText(position));
  document.querySelector("main").style.setProperty("--played", (position - view.start) / span);
  if (tracks) drawAbove(byId("above"), tracks, position, (index) => player.weights[index] > 0);
  cancelAnimationFrame(nextFrame);
  if (player.playing) nextFrame = requestAnimationFrame(followPlayback);
}

function redraw() {
  view = null;
  followPlayback();
}

function drawView() {
  drawTimes(byId("times"), view);
  if (tracks) {
    const sided = (degrees) => `${Math.abs(degrees)}°${degrees % 180 ? (degrees > 0 ? " L" : " R") : ""}`;
    drawTracks(byId("azimuth"), view, tracks, "azimuth", data.tracks.azimuthReach, sided);
    drawTracks(byId("elevation"), view, tracks, "elevation", 90, (degrees) => `${degrees}°`);
  }
  const canvases = sources.map((source) => source.lane.querySelector("canvas"));
  const close = view.span <= LONGEST_SPECTROGRAM_S;
  byId("lanes-hint").textContent = close ? "before the gains" : "show a minute or less for spectrograms";
  if (close) {
    drawSpectrograms(canvases, view).catch(showProblem);
    return;
  }
  canvases.forEach((canvas, k) => drawOutline(canvas, view, sources[k], data.outlineSeconds, mixPeak));
}

async function drawSpectrograms(canvases, wanted) {
  const lanes = canvases.map((canvas) => laneSheet(canvas, wanted, (hertz) => spectrograms.height(hertz)));
  const stop = Math.min(pieces.count, (wanted.start + wanted.span) / data.pieceSeconds);
  for (let index = Math.floor(wanted.start / data.pieceSeconds); index < stop; index++) {
    await new Promise((done) => setTimeout(done)); // Let a drag of the position move on first.
    if (view !== wanted) return;
    const piece = await pieces.get(index);
    if (view !== wanted) return;
    piece.pictures ??= piece.buffers.map((buffer, k) => spectrograms.picture(buffer, sources[k].colour));
    const start = index * data.pieceSeconds;
    lanes.forEach(({ pen, height, x }, k) => {
      const [from, to] = [start, start + piece.buffers[k].duration].map((t) => Math.round(x(t)));
      pen.imageSmoothingQuality = "high";
      pen.drawImage(piece.pictures[k], from, 0, to - from, height);
    });
  }
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select")) return;
  const source = sources[event.code.match(/^Digit([1-9])$/)?.[1] - 1];
  const skip = { ArrowLeft: -SKIP_S, ArrowRight: SKIP_S }[event.key];
  if (event.key === " " && !event.target.matches("button")) togglePlay();
  else if (skip && !event.target.matches(".strip input")) player.seek(player.position + skip);
  else if (source) (event.shiftKey ? toggleSolo : toggleMute)(source);
  else if (event.key.toLowerCase() === "o") toggleOriginal();
  else return;
  event.preventDefault();
}

function start() {
  const { duration } = player;
  document.body.classList.toggle("untracked", !tracks);
  sources.forEach(addSource);
  for (const span of SPANS_S.filter((seconds) => seconds < duration)) {
    byId("zoom").add(new Option(span < 60 ? `${span} s` : `${span / 60} min`, span));
  }
  byId("zoom").add(new Option("all", duration));
  byId("zoom").value = duration <= LONGEST_SPECTROGRAM_S ? duration : 30;
  byId("zoom").onchange = redraw;
  byId("seek").max = duration;
  byId("seek").oninput = () => player.seek(byId("seek").valueAsNumber);
  byId("play").onclick = togglePlay;
  byId("original").onclick = toggleOriginal;
  byId("reset").onclick = () =>
    sources.forEach((source) => change(source, { gainDb: 0, muted: false, solo: false }));
  byId("copy").onclick = async () => {
    getSelection().selectAllChildren(byId("command"));
    await navigator.clipboard.writeText(byId("command").textContent);
    byId("copy").textContent = "Copied";
  };
  for (const lane of document.querySelectorAll(".lane")) {
    lane.onclick = (event) => {
      const [left, right] = timeExtent(lane.clientWidth);
      const share = (event.clientX - lane.getBoundingClientRect().left - left) / (right - left);
      player.seek(view.start + Math.min(Math.max(share, 0), 1) * view.span);
    };
  }
  // After a click with the mouse, Space should play rather than press that button again.
  addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur());
  addEventListener("keydown", onKey);
  addEventListener("resize", redraw);
  matchMedia("(prefers-color-scheme: dark)").onchange = redraw;
  applyMix();
}

start();
