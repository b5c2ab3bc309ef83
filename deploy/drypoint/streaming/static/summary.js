import { element, make } from "./common.js";
import { linkTo } from "./tiles.js";

const TROUBLES = [
  ["down", (camera) => !camera.up],
  ["not recording", (camera) => camera.recording_problem],
  ["with a failing output", (camera) => camera.outputs.some((output) => output.problem)],
];

const troubleOf = (camera) => TROUBLES.find(([, has]) => has(camera))?.[0];

export function showHeader(text, bad, names = []) {
  element("summary").textContent = text;
  element("summary").classList.toggle("bad", bad);
  document.title = bad ? `${text} · Drypoint` : "Drypoint";
  const shown = [...element("troubled").children].map((link) => link.textContent);
  if (JSON.stringify(shown) === JSON.stringify(names)) return;
  element("troubled").replaceChildren(...names.map((name) => make("a", { href: linkTo(name), textContent: name })));
}

export function showSummary(cameras) {
  const troubled = cameras.filter(troubleOf);
  if (cameras.length === 1) {
    const [camera] = cameras;
    const trouble = camera.recording_problem ? "Not recording" : "An output is failing";
    showHeader(troubled.length ? (camera.up ? trouble : camera.headline) : "", troubled.length > 0);
    return;
  }
  const counts = TROUBLES.flatMap(([trouble]) => {
    const count = troubled.filter((camera) => troubleOf(camera) === trouble).length;
    return count ? [`${count} of ${cameras.length} ${trouble}`] : [];
  });
  showHeader(counts.join(", ") || `All ${cameras.length} cameras up`, troubled.length > 0, troubled.map(({ name }) => name));
}
