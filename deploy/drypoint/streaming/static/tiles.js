import { element, fromTemplate, make } from "./common.js";
import { clockTime, duration } from "./times.js";

export const tiles = new Map();
export const linkTo = (name) => `#${new URLSearchParams({ camera: name })}`;

/** The enlarged camera's tile, if there is one. */
export function enlarged() {
  if (tiles.size === 1) return [...tiles.values()][0];
  return tiles.get(new URLSearchParams(location.hash.slice(1)).get("camera"));
}

export function makeTiles(names) {
  tiles.clear();
  for (const name of names) {
    const node = fromTemplate("tile");
    node.href = linkTo(name);
    node.querySelector(".name").textContent = name;
    node.querySelector("img").alt = `The newest picture from ${name}`;
    tiles.set(name, { name, node, shown: "", asked: {}, halvings: 0, currentAt: performance.now() });
  }
  element("cameras").replaceChildren(...[...tiles.values()].map((tile) => tile.node));
  const columns = Math.ceil(Math.sqrt(names.length));
  element("cameras").style.setProperty("--columns", columns);
  element("cameras").style.setProperty("--rows", Math.ceil(names.length / columns));
}

export function showTile({ node }, camera) {
  const { state, headline, cause = "", frame_time, dropped, recording = null, disk_note = "", outputs = [], outages = [] } = camera;
  const write = (selector, text) => (node.querySelector(selector).textContent = text);
  node.dataset.state = state;
  node.dataset.recording = camera.recording_problem ? "failing" : recording;
  node.classList.toggle("troubled", cause !== "");
  write(".headline", headline);
  write(".since", frame_time ? `Last frame at ${clockTime(frame_time)}` : "");
  write(".cause", cause);
  write(".figures", state === "live" ? `${headline}, ${dropped} dropped` : state);
  write(".recording", recording === null ? "" : recording ? "Recording" : "Not recording");
  write(".problems", [...outputs.map((output) => output.problem), disk_note].join(" ").trim());
  const lines = outages.map(({ start, seconds }) => `Lost at ${clockTime(start)} for ${duration(seconds)}`);
  const list = node.querySelector(".outages");
  // A click is lost if what it began on is replaced.
  if (list.textContent !== lines.join("")) list.replaceChildren(...lines.map((textContent) => make("li", { textContent })));
}
