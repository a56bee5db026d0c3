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
  for (const voice of tracks.voices) {
    const [angles, spreads] = [voice[angle], voice[`${angle}Spread`]];
    Object.assign(pen, { fillStyle: voice.colour, strokeStyle: voice.colour, lineJoin: "round" });
    pen.globalAlpha = 0.17;
    for (const run of runsOf(frames, angles, () => true)) {
      for (const turn of angle === "azimuth" ? [-360, 0, 360] : [0]) {
        pen.beginPath();
        trace(run, (frame) => turn + angles[frame] + spreads[frame]);
        trace([...run].reverse(), (frame) => turn + angles[frame] - spreads[frame]);
        pen.fill();
      }
    }
    for (const [lineWidth, globalAlpha, least] of [[1, 0.6, 0], [2.5, 1, 0.5]]) {
      Object.assign(pen, { lineWidth, globalAlpha });
      for (const run of runsOf(frames, angles, (frame) => voice.activity[frame] >= least)) {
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

/** The listener, facing up, and each voice at this moment. A higher voice lies further in. */
function drawAbove(canvas, tracks, seconds, isHeard) {
  const { pen, width, height } = sheet(canvas);
  const radius = Math.min(width, height) / 2 - 30;
  const bearing = (azimuth) => ((-90 - azimuth) * Math.PI) / 180;
  const at = (azimuth, r) => [r * Math.cos(bearing(azimuth)), r * Math.sin(bearing(azimuth))];
  const disc = (x, y, r) => {
    pen.beginPath();
    pen.arc(x, y, r, 0, 2 * Math.PI);
  };
  pen.translate(width / 2, height / 2);
  pen.textAlign = "center";
  for (const [azimuth, text] of [[0, "ahead"], [90, "L"], [180, "behind"], [-90, "R"]]) {
    pen.fillText(text, ...at(azimuth, radius + 22));
  }
  pen.fillStyle = themed("--well");
  disc(0, 0, radius);
  pen.fill();
  pen.stroke();
  for (let azimuth = 0; azimuth < 360; azimuth += 30) {
    strokeLine(pen, ...at(azimuth, 28), ...at(azimuth, radius));
  }
  const frame = frameAt(tracks.time, seconds);
  tracks.voices.forEach((voice, index) => {
    const azimuth = voice.azimuth[frame];
    if (!Number.isFinite(azimuth)) return;
    const spread = Math.min(Math.max(voice.azimuthSpread[frame], 1), 180);
    const place = at(azimuth, radius * Math.cos((voice.elevation[frame] * Math.PI) / 180));
    const speaking = voice.activity[frame] >= 0.5;
    const presence = isHeard(index) ? 1 : 0.35;
    Object.assign(pen, { fillStyle: voice.colour, strokeStyle: voice.colour, lineWidth: 2 });
    pen.globalAlpha = presence * (speaking ? 0.25 : 0.1);
    pen.beginPath();
    pen.moveTo(0, 0);
    pen.arc(0, 0, radius, bearing(azimuth + spread), bearing(azimuth - spread));
    pen.fill();
    pen.globalAlpha = presence;
    pen.fillStyle = speaking ? voice.colour : themed("--card");
    disc(...place, 12);
    pen.fill();
    pen.stroke();
    pen.fillStyle = speaking ? "#fff" : voice.colour;
    pen.font = "bold 13px system-ui, sans-serif";
    pen.fillText(index + 1, place[0], place[1] + 1);
  });
  Object.assign(pen, { globalAlpha: 1, fillStyle: themed("--faint") });
  for (const [x, y, wide, long] of [[0, 0, 15, 18], [0, -18, 4, 6], [-16, 0, 3, 6], [16, 0, 3, 6]]) {
    pen.beginPath();
    pen.ellipse(x, y, wide, long, 0, 0, 2 * Math.PI);
    pen.fill();
  }
}
