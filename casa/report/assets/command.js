// The commands that save what is being heard.

/** The folder of the page at `url`, as the system's shell names it. */
function folderOf(url) {
  if (url.protocol !== "file:") return ".";
  let path;
  try {
    path = decodeURIComponent(url.pathname.replace(/\/[^/]*$/, "")) || "/";
  } catch {
    return "."; // The name is not UTF-8, so it cannot be shown.
  }
  if (url.host) return `//${url.host}${path}`;
  return /^\/[a-z]:/i.test(path) ? path.slice(1) : path;
}

/** One word for a POSIX shell, or on Windows for PowerShell. */
function shellWord(text, windows) {
  if (/^[\p{L}\p{N}_+=:./-]+$/u.test(text)) return text;
  if (windows) return `'${text.replace(/['\u2018-\u201b]/g, "$&$&")}'`;
  return `'${text.replaceAll("'", "'\\''")}'`;
}

const gainOptions = (gains) =>
  gains.flatMap(([name, gainDb]) => ["--gain", `${name}=${gainDb === -Infinity ? "-inf" : gainDb}`]);
const commandLine = (words, windows) => words.map((word) => shellWord(word, windows)).join(" ");

/** A name for each mix, so that saving one leaves the others. `gains` are [name, dB] pairs. */
function remixName(recording, gains) {
  const parts = gains.map(([name, gainDb]) =>
    gainDb === -Infinity ? `no-${name}` : `${name}${gainDb < 0 ? "" : "+"}${gainDb}dB`,
  );
  let text = parts.join("_");
  if (text.length > 50 || /[^\w+.-]/.test(text)) {
    const hash = [...text].reduce((sum, letter) => Math.imul(sum ^ letter.codePointAt(0), 16777619), 1);
    text = `remix_${(hash >>> 0).toString(16)}`;
  }
  return `${[...recording.replace(/^-+/, "")].slice(0, 40).join("")}_${text || "remix"}.wav`;
}

function remixCommand(url, gains, output, windows) {
  return commandLine(["casa", "remix", folderOf(url), ...gainOptions(gains), "-o", output], windows);
}

/** `models` are [option, name, stem]: each is learned from its stem's file. */
function profileCommand(url, file, models, gains, windows) {
  const clips = models.flatMap(([option, name, stem]) => [option, `${name}=${folderOf(url)}/${stem}.wav`]);
  return commandLine(["casa", "profile", file, ...clips, ...gainOptions(gains)], windows);
}
