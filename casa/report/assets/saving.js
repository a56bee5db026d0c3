// What leaves the page: commands to copy, and the turns under the names that were given.

const byId = (id) => document.getElementById(id);
const onWindows = () => navigator.platform.startsWith("Win");
const shownName = (source) => source.label || source.name;
const fileStem = (title) => title.replace(/\.[^.]*$/, "").replace(/[^\p{L}\p{N}_-]+/gu, "_") || "remix";

/** Why `casa profile` would refuse this name for a talker, or "". */
function nameProblem(name, taken) {
  const key = (text) => text.normalize().toLowerCase().replaceAll(" ", "_");
  if (/[/\\:*?"<>|=\p{C}]|[^\S ]|^[-.]|\.$|^(con|prn|aux|nul|com\d|lpt\d)$/iu.test(name)) {
    return "A name becomes a file's name. Use letters, digits, spaces, - and _.";
  }
  const reserved = /^(voice_.*|background|remix|own|front|others)$/.test(key(name));
  return reserved || taken.map(key).includes(key(name)) ? `The name ${name} is taken.` : "";
}

function showRemixCommand(data, mix, peak) {
  const { changes } = mix;
  const output = remixName(fileStem(data.title), changes);
  byId("command").textContent = remixCommand(location, changes, output, onWindows());
  const overDb = 20 * Math.log10(peak);
  byId("clipping").textContent =
    overDb > 0.01
      ? `This mix may exceed full scale, by up to ${(Math.ceil(overDb * 10) / 10).toFixed(1)} dB, and ` +
        "clip when played. Lower the gains, or add --bits 24, which turns the whole file down to fit."
      : "";
}

/** Solo is for listening closely, so a profile keeps only gains and mutes. */
function showProfileCommand(data, mix) {
  const file = byId("profile-file").value.trim().replace(/(\.toml)?$/i, ".toml").replace(/^\.toml/, "profile.toml");
  const known = file.split(/[/\\]/).at(-1) === data.profile.file ? data.profile.names : [];
  const [models, gains, unsaved] = [[], [], []];
  for (const control of mix.controls) {
    const gainDb = control.muted ? -Infinity : control.gainDb;
    const general = mix.roles.includes(control) || control.name === "background";
    if (!general && !known.includes(control.name)) {
      if (control.empty || (control.nameless && !control.label)) {
        if (gainDb && !control.empty) unsaved.push(control.name);
        continue;
      }
      models.push([control.talker ? "--person" : "--sound", shownName(control), control.name]);
    }
    if (gainDb !== null) gains.push([shownName(control), gainDb]);
  }
  const any = models.length + gains.length > 0;
  byId("profile-command").textContent = any ? profileCommand(location, file, models, gains, onWindows()) : "";
  byId("profile-copy").hidden = !any;
  const hints = [
    [!any, "Name a talker in the mix, or set a gain by role, to keep it for other recordings."],
    [any, "Then give the file to casa separate --profile. It knows named people by their voices."],
    [unsaved.length, `Name ${unsaved.join(", ")} to save the gain too: a number means someone else next time.`],
    [!data.tracks && models.some(([option]) => option === "--sound"), "For a person, change --sound to --person."],
  ];
  byId("profile-hint").textContent = hints.flatMap(([shown, text]) => (shown ? [text] : [])).join(" ");
}

async function copyCommand(button, code) {
  getSelection().selectAllChildren(code);
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {
    button.textContent = `Not copied: press ${navigator.platform.startsWith("Mac") ? "⌘" : "Ctrl+"}C`;
  }
}

/** As `casa separate` writes them; `format` is "rttm", or "txt" for Audacity. */
function turnsText(title, sources, format) {
  const word = (text) => text.replace(/\s/g, "_");
  const turns = sources.flatMap(({ voice, ...source }) =>
    voice ? turnsOf(voice).map((turn) => [...turn, shownName(source)]) : [],
  );
  const recording = word(title.replace(/(.)\.[^.]+$/, "$1"));
  const line = ([start, stop, name]) =>
    format === "rttm"
      ? `SPEAKER ${recording} 1 ${start.toFixed(3)} ${(stop - start).toFixed(3)} <NA> <NA> ${word(name)} <NA> <NA>\n`
      : `${start.toFixed(3)}\t${stop.toFixed(3)}\t${name}\n`;
  return turns.sort((a, b) => a[0] - b[0] || a[1] - b[1]).map(line).join("");
}

function downloadTurns(title, sources, format) {
  const href = URL.createObjectURL(new Blob([turnsText(title, sources, format)]));
  const download = `${fileStem(title)}_turns.${format}`;
  Object.assign(document.createElement("a"), { href, download }).click();
}
