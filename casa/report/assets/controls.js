// The strips of the mixer: one for each source, and one for each role.

const SLIDER_DB = [-40, 20];
const ROLE_TITLES = {
  own: "The wearer's own voice",
  front: "Whoever is within 25° of ahead at that moment",
  others: "Every other talker",
};

const fromTemplate = (id) => byId(id).content.firstElementChild.cloneNode(true);
const signedDb = (gainDb) => (gainDb === -Infinity ? "muted" : `${gainDb > 0 ? "+" : ""}${gainDb} dB`);

/** `change(settings)` is called with what the user did. */
function makeStrip(control, change) {
  const strip = fromTemplate("strip");
  const [slider, mute, solo] = [".gain", ".mute", ".solo"].map((part) => strip.querySelector(part));
  strip.style.setProperty("--colour", control.colour ?? "var(--faint)");
  strip.querySelector("b").textContent = control.name;
  const labelled = [[strip, "Controls of"], [slider, "Gain of"], [mute, "Mute"], [solo, "Solo"]];
  for (const [part, words] of labelled) part.setAttribute("aria-label", `${words} ${control.name}`);
  slider.min = Math.min(SLIDER_DB[0], Math.floor(control.gainDb));
  slider.max = Math.max(SLIDER_DB[1], Math.ceil(control.gainDb));
  slider.style.setProperty("--unity", -slider.min / (slider.max - slider.min));
  slider.oninput = () => change({ gainDb: slider.valueAsNumber });
  slider.ondblclick = () => change({ gainDb: control.colour ? null : 0 });
  mute.onclick = () => change({ muted: !control.muted });
  solo.onclick = () => change({ solo: !control.solo });
  if (!control.colour) {
    solo.remove();
    strip.title = ROLE_TITLES[control.name];
  }
  if (!control.nameless || control.empty) strip.querySelector(".name").remove();
  return strip;
}

function watchName(source, sources, renamed) {
  const field = source.strip.querySelector(".name");
  if (!field) return;
  field.setAttribute("aria-label", `Name of ${source.name}`);
  field.value = source.label;
  field.oninput = () => {
    const name = field.value.trim();
    const problem = nameProblem(name, sources.filter((other) => other !== source).map(shownName));
    field.setCustomValidity(problem);
    source.strip.querySelector(".warning").textContent = problem;
    source.label = problem ? "" : name;
    renamed();
  };
  field.onkeydown = (event) => {
    if (["Enter", "Escape"].includes(event.key) && !event.isComposing) field.blur();
  };
}

function showStrip({ strip, gainDb, muted, solo }) {
  const slider = strip.querySelector(".gain");
  slider.value = gainDb ?? 0;
  slider.setAttribute("aria-valuetext", signedDb(gainDb ?? 0));
  strip.querySelector("output").textContent = signedDb(gainDb ?? 0);
  strip.querySelector(".mute").setAttribute("aria-pressed", muted);
  strip.querySelector(".solo")?.setAttribute("aria-pressed", solo);
}
