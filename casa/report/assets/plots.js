// Drawing. A `view` is the stretch of time on show, {start, span}, in seconds.

const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();

function clockText(seconds, decimals = 0) {
  const whole = Math.floor(seconds + 1e-6);
  const two = (number) => String(number).padStart(2, "0");
  const minutes = Math.floor(whole / 60);
  const lead = minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${two(minutes % 60)}`;
  const tenths = decimals ? `.${Math.floor((seconds + 1e-6 - whole) * 10)}` : "";
  return `${lead}:${two(whole % 60)}${tenths}`;
}

/** The first frame at or after a time, or the last frame. */
function frameAt(times, seconds) {
  let [low, high] = [0, times.length - 1];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (times[middle] < seconds) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Where time begins and ends in a lane of this width. */
function timeExtent(width) {
  return [parseFloat(themed("--gutter")), width - parseFloat(themed("--margin"))];
}

/** A cleared canvas at the screen's resolution, with the part that time runs along. */
function sheet(canvas, view) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font: "11px system-ui, sans-serif", textBaseline: "middle" });
  Object.assign(pen, { fillStyle: themed("--faint"), strokeStyle: themed("--rule") });
  const [left, right] = timeExtent(width);
  const x = (seconds) => left + ((seconds - view.start) / view.span) * (right - left);
  return { pen, width, height, left, right, x };
}

function strokeLine(pen, x0, y0, x1, y1) {
  pen.beginPath();
  pen.moveTo(x0, y0);
  pen.lineTo(x1, y1);
  pen.stroke();
}

function clipTo(pen, ...rectangle) {
  pen.beginPath();
  pen.rect(...rectangle);
  pen.clip();
}

function timeMarks(view, pixels) {
  const STEPS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200];
  const step = STEPS.find((seconds) => (seconds / view.span) * pixels > 60) ?? 21600;
  const marks = [];
  for (let n = Math.ceil(view.start / step); n * step <= view.start + view.span; n++) {
    marks.push({ seconds: n * step, text: clockText(n * step, step < 1) });
  }
  return marks;
}

function drawTimes(canvas, view) {
  const { pen, width, left, right, x } = sheet(canvas, view);
  pen.textAlign = "center";
  for (const { seconds, text } of timeMarks(view, right - left)) {
    pen.fillText(text, Math.min(x(seconds), width - pen.measureText(text).width / 2), 10);
  }
}

/** Lists of successive frames that pass `keep`, cut wherever the angle leaps. */
function runsOf(frames, angles, keep) {
  const runs = [[]];
  for (const frame of frames) {
    const run = runs.at(-1);
    const kept = Number.isFinite(angles[frame]) && keep(frame);
    if (run.length && (!kept || Math.abs(angles[frame] - angles[run.at(-1)]) > 90)) runs.push([]);
    if (kept) runs.at(-1).push(frame);
  }
  return runs;
}

/** One angle ("azimuth" or "elevation") of every voice, from -reach to +reach. */
function drawTracks(canvas, view, tracks, angle, reach, label) {
  const { pen, height, left, right, x } = sheet(canvas, view);
  const y = (degrees) => height / 2 - (degrees / reach) * (height / 2 - 7);
  pen.textAlign = "right";
  for (const degrees of [-1, -0.5, 0, 0.5, 1].map((share) => share * reach)) {
    strokeLine(pen, left, y(degrees), right, y(degrees));
    pen.fillText(label(degrees), left - 6, y(degrees));
  }
  for (const { seconds } of timeMarks(view, right - left)) {
    strokeLine(pen, x(seconds), y(reach), x(seconds), y(-reach));
  }
  clipTo(pen, left, y(reach) - 1, right - left, y(-reach) - y(reach) + 2);
  const first = Math.max(frameAt(tracks.time, view.start) - 1, 0);
  const last = frameAt(tracks.time, view.start + view.span);
  const stride = Math.ceil((last - first + 1) / 2000);
  const frames = [];
  for (let frame = first; frame <= last; frame += stride) frames.push(frame);
  const trace = (run, value) => run.forEach((f) => pen.lineTo(x(tracks.time[f]), y(value(f))));
  for (const voice of tracks.voices.filter(({ placed }) => placed)) {
    const { centre: angles, low, high } = voice[angle];
    Object.assign(pen, { fillStyle: voice.colour, strokeStyle: voice.colour, lineJoin: "round" });
    pen.globalAlpha = 0.17;
    for (const run of runsOf(frames, angles, (frame) => voice.activity[frame] > 0.5)) {
      for (const turn of angle === "azimuth" ? [-360, 0, 360] : [0]) {
        pen.beginPath();
        trace(run, (frame) => turn + high[frame]);
        trace([...run].reverse(), (frame) => turn + low[frame]);
        pen.fill();
      }
    }
    for (const [lineWidth, globalAlpha, least] of [[1, 0.6, -1], [2.5, 1, 0.5]]) {
      Object.assign(pen, { lineWidth, globalAlpha });
      for (const run of runsOf(frames, angles, (frame) => voice.activity[frame] > least)) {
        pen.beginPath();
        trace(run, (frame) => angles[frame]);
        pen.stroke();
      }
    }
  }
}

/** A source's dark lane, with frequencies marked if `heightOf` says where they lie. */
function laneSheet(canvas, view, heightOf) {
  const lane = sheet(canvas, view);
  const { pen, height, left, right } = lane;
  pen.textAlign = "right";
  for (const [hertz, text] of heightOf ? [[250, "250 Hz"], [1000, "1 kHz"], [4000, "4 kHz"]] : []) {
    pen.fillText(text, left - 6, Math.max(6, height * (1 - heightOf(hertz))));
  }
  pen.fillStyle = themed("--night");
  pen.fillRect(left, 0, right - left, height);
  clipTo(pen, left, 0, right - left, height);
  return lane;
}

function drawOutline(canvas, view, source, cellSeconds, peak) {
  const { pen, height, x } = laneSheet(canvas, view);
  pen.fillStyle = source.colour;
  const stop = Math.min(source.outline.length, (view.start + view.span) / cellSeconds);
  for (let cell = Math.floor(view.start / cellSeconds); cell < stop; cell++) {
    const [from, to] = [x(cell * cellSeconds), x((cell + 1) * cellSeconds)];
    const tall = (height * source.outline[cell]) / peak;
    pen.fillRect(from, (height - tall) / 2, Math.max(to - from, 1), tall);
  }
}

const turnsOf = ({ turnsMs }) =>
  Array.from({ length: turnsMs.length / 2 }, (_, k) => [turnsMs[2 * k] / 1000, turnsMs[2 * k + 1] / 1000]);

/** A row of bars for each voice. */
function drawTurns(canvas, view, voices) {
  const ROW = 18;
  canvas.style.height = `${ROW * voices.length}px`;
  const { pen, height, left, right, x } = sheet(canvas, view);
  pen.textAlign = "right";
  voices.forEach((voice, row) => {
    const letters = [...shownName(voice.source)];
    const name = letters.length > 9 ? `${letters.slice(0, 8).join("")}…` : letters.join("");
    pen.fillText(name, left - 6, (row + 0.5) * ROW, left - 8);
  });
  clipTo(pen, left, 0, right - left, height);
  voices.forEach((voice, row) => {
    pen.fillStyle = themed("--well");
    pen.fillRect(left, row * ROW + 2, right - left, ROW - 4);
    pen.fillStyle = voice.colour;
    for (const [start, stop] of turnsOf(voice)) {
      pen.fillRect(x(start), row * ROW + 2, Math.max(x(stop) - x(start), 0.5), ROW - 4);
    }
  });
}
