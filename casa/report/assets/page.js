// The controls, and what they change.

const SPANS_S = [2, 5, 10, 30, 60, 300, 1800];
const LONGEST_SPECTROGRAM_S = 60;
const PLAYBACK_PEAK = 0.25; // of the recording, whatever its own scale: 12 dB of room to boost
const SKIP_S = 5;
const EMPTY_DB = -60; // from the recording's peak
const ROLE_FADE_S = 0.05; // a time constant

const floats = (text) => new Float32Array(decodeBase64(text));
const interval = (series) => series && Object.fromEntries(Object.entries(series).map(([k, text]) => [k, floats(text)]));

const data = JSON.parse(byId("data").textContent);
const mixPeak = data.mixPeak || 1;
const sources = data.sources.map((source) => {
  const outline = floats(source.outline);
  const empty = outline.every((peak) => peak < mixPeak * linear(EMPTY_DB));
  return { ...source, outline, empty, solo: false, label: "" };
});
const tracks = data.tracks && {
  ...data.tracks,
  time: floats(data.tracks.time),
  roleTimes: floats(data.tracks.roleTimes),
  voices: data.tracks.voices.map((voice) => {
    const [source, roles] = [sources[voice.source], floats(voice.roles)];
    return (source.voice = {
      ...voice,
      source,
      roles,
      everyRole: new Set(roles),
      colour: source.colour,
      azimuth: interval(voice.azimuth),
      elevation: interval(voice.elevation),
      activity: floats(voice.activity),
    });
  }),
};
const mix = new Mix(sources, data.roles, tracks);
const pieces = new Pieces(data, showProblem);
const player = new Player(data, pieces, { onChange: followPlayback, onTick: followRoles, onError: showProblem });
const spectrograms = new Spectrograms(data.rate, mixPeak);
let view = null;
let original = false;
let playbackScale = 0;
let nextFrame = 0;

function showProblem(error) {
  byId("problem").textContent = error?.message ?? "";
}

function applyMix() {
  const peak = mix.peakBound(mixPeak);
  const excess = original ? 1 : Math.max(1, (peak * PLAYBACK_PEAK) / mixPeak);
  playbackScale = PLAYBACK_PEAK / mixPeak / excess;
  player.setWeights(weightsNow());
  const lowered = (20 * Math.log10(excess)).toFixed(1);
  byId("headroom").textContent = excess > 1 ? `Playing ${lowered} dB lower, so as not to clip.` : "";
  byId("original").setAttribute("aria-pressed", original);
  mix.controls.forEach(showStrip);
  showRemixCommand(data, mix, peak);
  showProfileCommand(data, mix);
  for (const button of document.querySelectorAll(".copy")) button.textContent = "Copy";
  followPlayback();
}

function weightsNow() {
  return sources.map((source) => playbackScale * (original ? 1 : linear(mix.gainDbAt(source, player.position))));
}

function followRoles() {
  const weights = weightsNow();
  if (weights.some((weight, k) => weight !== player.weights[k])) player.setWeights(weights, ROLE_FADE_S);
}

/** What each source is to the listener at this moment, and what that does to it. */
function showRoles(position) {
  sources.forEach((source, index) => {
    const { strip, lane, voice } = source;
    for (const part of [strip, lane]) part.classList.toggle("silent", player.weights[index] === 0);
    if (!voice || source.empty) return;
    const role = mix.roleAt(voice, position);
    const byRole = mix.namedDb(source) === null && mix.roleDb(role);
    const text = byRole ? `${data.roleNames[role]}: ${signedDb(byRole)}` : signedDb(source.gainDb ?? 0);
    const output = strip.querySelector("output");
    if (output.textContent !== text) output.textContent = text;
  });
}

function change(control, settings) {
  Object.assign(control, settings);
  original = false;
  applyMix();
}

const togglePlay = () => (player.playing ? player.pause() : player.play());

function toggleOriginal() {
  original = !original;
  applyMix();
}

function showNames() {
  for (const source of sources) {
    const name = source.label ? `${source.label} (${source.name})` : source.name;
    source.lane.querySelector("b").textContent = source.voice?.wearer ? `${name}, the wearer` : name;
  }
  if (view && tracks) drawTurns(byId("turns"), view, tracks.voices);
  applyMix();
}

function addSource(source) {
  const lane = (source.lane = fromTemplate("lane"));
  lane.style.setProperty("--colour", source.colour);
  lane.querySelector("canvas").setAttribute("aria-label", `Sound of ${source.name}`);
  lane.classList.toggle("empty", source.empty);
  const reason = source.talker ? "this talker was not heard" : "no sound was put here";
  if (source.empty) lane.querySelector("i").textContent = `Empty: ${reason}`;
  source.strip = makeStrip(source, (settings) => change(source, settings));
  watchName(source, sources, showNames);
  byId("mixer").append(source.strip);
  byId("lanes").append(lane);
}

/** The choices outlast a visit to another page, in the browser's own history. */
function keepChoices() {
  const choices = mix.controls.map(({ gainDb, muted, solo, label }) => ({ gainDb, muted, solo, label }));
  const state = { run: data.checks.join(), choices };
  if (JSON.stringify(state) !== JSON.stringify(history.state)) history.replaceState(state, "");
}

function restoreChoices() {
  const { run, choices } = history.state ?? {};
  if (run !== data.checks.join() || choices.length !== mix.controls.length) return;
  mix.controls.forEach((control, k) => Object.assign(control, choices[k]));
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
  followRoles();
  showRoles(position);
  if (tracks) drawAbove(byId("above"), tracks, position, (source) => player.weights[sources.indexOf(source)] > 0);
  cancelAnimationFrame(nextFrame);
  if (player.playing) nextFrame = requestAnimationFrame(followPlayback);
}

function redraw() {
  view = null;
  followPlayback();
}

function drawView() {
  showProblem(null);
  drawTimes(byId("times"), view);
  if (tracks) {
    const sided = (degrees) => `${Math.abs(degrees)}°${degrees % 180 ? (degrees > 0 ? " L" : " R") : ""}`;
    drawTurns(byId("turns"), view, tracks.voices);
    drawTracks(byId("azimuth"), view, tracks, "azimuth", tracks.azimuthReach, sided);
    if (tracks.allRound) drawTracks(byId("elevation"), view, tracks, "elevation", 90, (degrees) => `${degrees}°`);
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
  const heightOf = (hertz) => spectrograms.height(hertz);
  const lanes = canvases.map((canvas, k) => laneSheet(canvas, wanted, sources[k].empty ? null : heightOf));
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
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("[type=text]")) return;
  const source = sources[event.code.match(/^Digit([1-9])$/)?.[1] - 1];
  const skip = { ArrowLeft: -SKIP_S, ArrowRight: SKIP_S }[event.key];
  if (event.key === " " && !event.target.matches("button")) togglePlay();
  else if (skip && !event.target.matches(".gain")) player.seek(player.position + skip);
  else if (source) change(source, event.shiftKey ? { solo: !source.solo } : { muted: !source.muted });
  else if (event.key.toLowerCase() === "o") toggleOriginal();
  else return;
  event.preventDefault();
}

function start() {
  const { duration } = player;
  document.body.classList.add(tracks ? (tracks.allRound ? "round" : "lateral") : "untracked");
  restoreChoices();
  sources.forEach(addSource);
  for (const role of mix.roles) {
    byId("roles").append((role.strip = makeStrip(role, (settings) => change(role, settings))));
  }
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
  byId("reset").onclick = () => {
    for (const source of sources) Object.assign(source, { gainDb: null, muted: false, solo: false });
    for (const role of mix.roles) Object.assign(role, { gainDb: role.gainDb && 0, muted: false });
    original = false;
    applyMix();
  };
  byId("copy").onclick = () => copyCommand(byId("copy"), byId("command"));
  byId("profile-copy").onclick = () => copyCommand(byId("profile-copy"), byId("profile-command"));
  byId("profile-file").value = data.profile.file;
  byId("profile-file").oninput = applyMix;
  byId("amplified").hidden = !data.amplified;
  for (const button of document.querySelectorAll("[data-format]")) {
    button.onclick = () => downloadTurns(data.title, sources, button.dataset.format);
  }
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
  addEventListener("pageshow", applyMix); // Whatever the browser put back into the sliders.
  setInterval(keepChoices, 250); // Browsers refuse changes to their history at the rate of a drag.
  showNames();
}

start();
