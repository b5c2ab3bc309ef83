import { ask, element, pause } from "./common.js";
import { resetControls, showControls } from "./controls.js";
import { followPictures, showAges } from "./pictures.js";
import "./recordings.js";
import { showHeader, showSummary } from "./summary.js";
import { enlarged, makeTiles, showTile, tiles } from "./tiles.js";
import { duration } from "./times.js";

let heardAt = performance.now();
let shownTile;
let gridScroll = 0;

// The token is in a cookie by now, and need not be on the screen.
history.replaceState(null, "", location.pathname + location.hash);
history.scrollRestoration = "manual";

/** The grid or one camera, as the address says. */
function showPlace() {
  const tile = enlarged();
  const left = shownTile;
  shownTile = tile;
  if (tile !== left) {
    if (!left) gridScroll = scrollY;
    resetControls();
    element("recordings").close();
  }
  document.body.classList.toggle("enlarged", Boolean(tile));
  element("back").hidden = !tile || tiles.size === 1;
  for (const other of tiles.values()) other.node.hidden = Boolean(tile) && other !== tile;
  showControls();
  if (tile === left) return;
  if (!tile) left.node.focus({ preventScroll: true });
  scrollTo(0, tile ? 0 : gridScroll);
}

async function refreshState() {
  const askedAt = performance.now();
  const state = await (await ask("/state")).json();
  const cameras = state.order.map((name) => state.cameras[name]);
  if (JSON.stringify(state.order) !== JSON.stringify([...tiles.keys()])) makeTiles(state.order);
  for (const camera of cameras) {
    const tile = tiles.get(camera.name);
    // A reply that left before this viewer's change must not pull the controls back.
    if (askedAt > (tile.changedAt ?? 0)) tile.camera = camera;
    showTile(tile, camera);
  }
  showSummary(cameras);
  element("controls").disabled = false;
  showPlace();
  heardAt = performance.now();
}

/** Old pictures must not pass for live ones when Drypoint itself has gone. */
function showSilence(error) {
  if (error.status === 401) location.reload();
  const headline = `No answer for ${duration((performance.now() - heardAt) / 1000)}`;
  for (const tile of tiles.values()) showTile(tile, { state: "unknown", headline, frame_time: tile.camera.frame_time });
  showHeader("Drypoint does not answer", true);
  element("controls").disabled = true;
}

async function followState() {
  for (;;) {
    await refreshState().catch(showSilence);
    await pause(1000);
  }
}

onhashchange = showPlace;
onkeydown = ({ key }) => {
  if (key === "Escape" && !element("recordings").open && !element("back").hidden) element("back").click();
};
setInterval(showAges, 250);
followState();
followPictures();
