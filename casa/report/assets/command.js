// The `casa remix` command that saves what is being heard.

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

/** `gains` are [name, dB] pairs. */
function remixCommand(url, gains, windows) {
  const changed = gains.filter(([, gainDb]) => gainDb !== 0);
  const options = (changed.length ? changed : gains.slice(0, 1)).flatMap(([name, gainDb]) => [
    "--gain",
    `${name}=${gainDb === -Infinity ? "-inf" : gainDb}`,
  ]);
  const words = ["casa", "remix", folderOf(url), ...options, "-o", "remix.wav"];
  return words.map((word) => shellWord(word, windows)).join(" ");
}
