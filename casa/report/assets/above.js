// The listener, facing up, and each voice at one moment. A higher voice lies further in.

const bearing = (azimuth) => ((-90 - azimuth) * Math.PI) / 180;
const placeAt = (azimuth, radius) => [radius * Math.cos(bearing(azimuth)), radius * Math.sin(bearing(azimuth))];

function disc(pen, x, y, radius) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
}

function drawAbove(canvas, tracks, seconds, isHeard) {
  const { pen, width, height } = sheet(canvas);
  const radius = Math.min(width, height) / 2 - 30;
  pen.translate(width / 2, height / 2);
  pen.textAlign = "center";
  for (const [azimuth, text] of [[0, "ahead"], [90, "L"], [180, "behind"], [-90, "R"]]) {
    pen.fillText(text, ...placeAt(azimuth, radius + 22));
  }
  pen.fillStyle = themed("--well");
  disc(pen, 0, 0, radius);
  pen.fill();
  pen.stroke();
  for (let azimuth = 0; azimuth < 360; azimuth += 30) {
    strokeLine(pen, ...placeAt(azimuth, 28), ...placeAt(azimuth, radius));
  }
  const frame = frameAt(tracks.time, seconds);
  for (const voice of tracks.voices.filter(({ placed }) => placed)) {
    drawVoice(pen, voice, frame, radius, tracks.allRound, isHeard(voice.source) ? 1 : 0.35);
  }
  const wearer = tracks.voices.find((voice) => voice.wearer && voice.activity[frame] > 0.5);
  Object.assign(pen, { globalAlpha: 1, fillStyle: wearer?.colour ?? themed("--faint") });
  for (const [x, y, wide, long] of [[0, 0, 15, 18], [0, -18, 4, 6], [-16, 0, 3, 6], [16, 0, 3, 6]]) {
    pen.beginPath();
    pen.ellipse(x, y, wide, long, 0, 0, 2 * Math.PI);
    pen.fill();
  }
}

/** With only left and right known, the voice is as likely to be at its mirror image behind. */
function drawVoice(pen, voice, frame, radius, allRound, presence) {
  const [angle, low, high] = ["centre", "low", "high"].map((part) => voice.azimuth[part][frame]);
  if (!Number.isFinite(angle)) return;
  const speaking = voice.activity[frame] > 0.5;
  const distance = radius * Math.cos(((voice.elevation?.centre[frame] ?? 0) * Math.PI) / 180);
  const sides = [[angle, low, high], [180 - angle, 180 - high, 180 - low]].slice(0, allRound ? 1 : 2);
  sides.forEach(([azimuth, from, to], mirrored) => {
    const place = placeAt(azimuth, distance);
    Object.assign(pen, { fillStyle: voice.colour, strokeStyle: voice.colour, lineWidth: 2 });
    if (speaking) {
      pen.globalAlpha = presence * 0.25;
      pen.beginPath();
      pen.moveTo(0, 0);
      pen.arc(0, 0, radius, bearing(to + 0.5), bearing(from - 0.5));
      pen.fill();
    }
    pen.globalAlpha = presence * (mirrored ? 0.55 : 1);
    pen.fillStyle = speaking ? voice.colour : themed("--card");
    pen.setLineDash(mirrored ? [3, 3] : []);
    disc(pen, ...place, 12);
    pen.fill();
    pen.stroke();
    pen.fillStyle = speaking ? "#fff" : voice.colour;
    pen.font = "bold 13px system-ui, sans-serif";
    const { label, name, nameless } = voice.source;
    const initials = nameless && !label ? name.slice("voice_".length) : [...(label || name)].slice(0, 2).join("");
    pen.fillText(initials, place[0], place[1] + 1, 20);
  });
}
