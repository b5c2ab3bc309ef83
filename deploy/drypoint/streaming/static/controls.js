import { ask, element, explain, make } from "./common.js";
import { enlarged } from "./tiles.js";
import { fileStamp } from "./times.js";

/** The view and threshold that this viewer has chosen in place of the camera's. */
let own = {};

const describe = ({ view, threshold }) => `${view} at ${threshold.toFixed(2)}`;

/** What to ask of /frame.jpg and /snapshot.png. */
export function pictureQuery({ state, view, threshold }) {
  if (element("raw").checked) return { raw: 1 };
  // The last picture of a camera that has stopped may be from before a change.
  return state === "live" ? { ...own } : { view, threshold, ...own };
}

export function resetControls() {
  own = {};
  element("raw").checked = false;
  element("failure").hidden = true;
}

export function showControls() {
  const camera = enlarged()?.camera;
  element("controls").hidden = !camera;
  if (!camera) return;
  if (own.view === camera.view) delete own.view;
  if (own.threshold?.toFixed(2) === camera.threshold.toFixed(2)) delete own.threshold;
  const { view, threshold } = { ...camera, ...own };
  const raw = element("raw").checked;
  const hasThreshold = !raw && camera.threshold_views.includes(view);
  const options = [...element("view").options].map((option) => option.value);
  if (String(options) !== String(camera.views)) element("view").replaceChildren(...camera.views.map((name) => new Option(name)));
  if (element("view").value !== view) element("view").value = view;
  element("view").disabled = raw;
  element("threshold").value = threshold;
  element("threshold").disabled = !hasThreshold;
  element("level").textContent = hasThreshold ? threshold.toFixed(2) : "not in this view";
  element("snapshot").hidden = camera.frames === 0;
  element("browse").hidden = !camera.has_segments;
  element("about").textContent = `${camera.source} on ${camera.backend}`;
  element("own").hidden = raw || !(own.view || (own.threshold && hasThreshold));
  element("changed").hidden = camera.view === camera.configured.view && camera.threshold === camera.configured.threshold;
  element("change").textContent = `The camera was changed from ${describe(camera.configured)} to ${describe(camera)}.`;
}

async function changeCamera(change) {
  const tile = enlarged();
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(change) };
  try {
    tile.camera = await (await ask("/state", { camera: tile.name }, options)).json();
    tile.changedAt = performance.now();
    resetControls();
  } catch (error) {
    element("failure").textContent = `The change was not confirmed. ${explain(error)}`;
    element("failure").hidden = false;
  }
  showControls();
}

element("view").onchange = ({ target }) => {
  own.view = target.value;
  showControls();
};
element("threshold").oninput = ({ target }) => {
  own.threshold = target.valueAsNumber;
  showControls();
};
element("raw").onchange = showControls;
element("discard").onclick = () => {
  resetControls();
  showControls();
};
// A threshold that the view does not show would still change the camera's rows.
element("apply").onclick = () => changeCamera(element("threshold").disabled ? { view: own.view } : own);
element("undo").onclick = () => changeCamera(enlarged().camera.configured);
element("snapshot").onclick = () => {
  const { name, camera } = enlarged();
  const href = `/snapshot.png?${new URLSearchParams({ camera: name, ...pictureQuery(camera) })}`;
  make("a", { href, download: `${name}-${fileStamp(camera.frame_time)}.png` }).click();
};
