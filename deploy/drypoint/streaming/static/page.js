const element = (id) => document.getElementById(id);
const pause = (ms) => new Promise((done) => setTimeout(done, ms));
const GRID_INTERVAL_MS = 100;
const GRID_FETCHES = 3; // A browser opens six connections to one server at most.
const TIMEOUT_MS = 6000;

const tiles = new Map();
let editedAt = -Infinity;
let heardAt = performance.now();

// The token is in a cookie by now, and need not be on the screen.
history.replaceState(null, "", location.pathname + location.hash);

async function ask(path, query = {}, options = {}) {
  const reply = await fetch(`${path}?${new URLSearchParams(query)}`, { signal: AbortSignal.timeout(TIMEOUT_MS), ...options });
  if (reply.status === 401) location.reload();
  if (!reply.ok) throw new Error(reply.statusText);
  return reply;
}

/** The enlarged camera's tile, if there is one. */
function enlarged() {
  if (tiles.size === 1) return [...tiles.values()][0];
  return tiles.get(new URLSearchParams(location.hash.slice(1)).get("camera"));
}

function makeTiles(names) {
  tiles.clear();
  for (const name of names) {
    const node = element("tile").content.firstElementChild.cloneNode(true);
    node.href = `#${new URLSearchParams({ camera: name })}`;
    node.querySelector(".name").textContent = name;
    node.querySelector("img").alt = `The newest picture from ${name}`;
    tiles.set(name, { name, node, shown: "", asked: "" });
  }
  element("cameras").replaceChildren(...[...tiles.values()].map((tile) => tile.node));
  const columns = Math.ceil(Math.sqrt(names.length));
  element("cameras").style.setProperty("--columns", columns);
  element("cameras").style.setProperty("--rows", Math.ceil(names.length / columns));
}

function showTile({ node }, { state, headline, cause = "", dropped, outputs = [] }) {
  node.dataset.state = state;
  node.classList.toggle("troubled", cause !== "");
  node.querySelector(".headline").textContent = headline;
  node.querySelector(".cause").textContent = cause;
  node.querySelector(".figures").textContent = state === "live" ? `${headline}, ${dropped} dropped` : state;
  node.querySelector(".problems").textContent = outputs.map((output) => output.problem).join(" ").trim();
}

function showSummary(text, bad) {
  element("summary").textContent = text;
  element("summary").classList.toggle("bad", bad);
  document.title = bad ? `${text} · Drypoint` : "Drypoint";
}

function showControls() {
  const tile = enlarged();
  document.body.classList.toggle("enlarged", Boolean(tile));
  element("controls").hidden = !tile;
  element("back").hidden = !tile || tiles.size === 1;
  for (const other of tiles.values()) other.node.hidden = Boolean(tile) && other !== tile;
  if (!tile) return;
  const { views, view, threshold, source, backend, frames } = tile.camera;
  const options = [...element("view").options].map((option) => option.value);
  if (String(options) !== String(views)) element("view").replaceChildren(...views.map((name) => new Option(name)));
  // A reply that left before the last edit must not pull the controls back.
  if (performance.now() - editedAt > 1500) {
    element("view").value = view;
    element("threshold").value = threshold;
    element("level").textContent = threshold.toFixed(2);
  }
  element("source").textContent = source;
  element("backend").textContent = `on ${backend}`;
  element("snapshot").hidden = frames === 0;
  element("snapshot").href = `/snapshot.png?${new URLSearchParams({ camera: tile.name, raw: Number(element("raw").checked) })}`;
}

async function refreshState() {
  const state = await (await ask("/state")).json();
  const cameras = state.order.map((name) => state.cameras[name]);
  if (JSON.stringify(state.order) !== JSON.stringify([...tiles.keys()])) makeTiles(state.order);
  for (const camera of cameras) {
    tiles.get(camera.name).camera = camera;
    showTile(tiles.get(camera.name), camera);
  }
  const down = cameras.filter((camera) => !camera.up).length;
  if (cameras.length === 1) showSummary(down ? cameras[0].headline : "", down > 0);
  else showSummary(down ? `${down} of ${cameras.length} down` : `All ${cameras.length} cameras up`, down > 0);
  showControls();
  heardAt = performance.now();
}

/** Old pictures must not pass for live ones when Drypoint itself has gone. */
function showSilence() {
  const headline = `No answer for ${Math.round((performance.now() - heardAt) / 1000)} s`;
  for (const tile of tiles.values()) showTile(tile, { state: "unknown", headline });
  showSummary("Drypoint does not answer", true);
}

/** One picture at a time, each the newest, so that a slow link skips frames and never falls behind. */
async function refreshPicture(tile, query) {
  const asked = JSON.stringify(query);
  const after = asked === tile.asked ? tile.shown : "";
  const reply = await ask("/frame.jpg", { camera: tile.name, after, ...query });
  if (reply.status === 204) return;
  Object.assign(tile, { asked, shown: reply.headers.get("Frame") });
  const picture = tile.node.querySelector("img");
  const old = picture.src;
  picture.src = URL.createObjectURL(await reply.blob());
  await picture.decode().finally(() => URL.revokeObjectURL(old));
  picture.hidden = false;
}

async function refreshGrid() {
  const waiting = [...tiles.values()].filter(({ node, camera, shown }) => {
    const { top, bottom } = node.getBoundingClientRect();
    const hasNews = camera.state === "live" || (camera.frames > 0 && String(camera.frames - 1) !== shown);
    return hasNews && bottom > 0 && top < innerHeight;
  });
  async function work() {
    while (waiting.length) {
      const tile = waiting.shift();
      // In steps, so that viewers with similar screens share one encoding.
      const width = 160 * Math.ceil((tile.node.clientWidth * Math.min(devicePixelRatio, 2)) / 160);
      await refreshPicture(tile, { width, wait: 0 });
    }
  }
  await Promise.all([pause(GRID_INTERVAL_MS), ...Array.from({ length: GRID_FETCHES }, work)]);
}

function send(wishes) {
  editedAt = performance.now();
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(wishes) };
  ask("/state", { camera: enlarged().name }, options).catch(showSilence);
}

element("view").onchange = ({ target }) => send({ view: target.value });
element("threshold").oninput = ({ target }) => {
  element("level").textContent = target.valueAsNumber.toFixed(2);
  send({ threshold: target.valueAsNumber });
};
element("raw").onchange = showControls;
element("snapshot").onclick = ({ target }) => {
  const now = new Date();
  const local = new Date(now - now.getTimezoneOffset() * 60_000).toISOString();
  target.download = `${enlarged().name}-${local.slice(0, 19).replace(/[-:]/g, "").replace("T", "-")}.png`;
};
onhashchange = () => {
  editedAt = -Infinity;
  showControls();
};

async function followState() {
  for (;;) {
    await refreshState().catch(showSilence);
    await pause(1000);
  }
}

async function followPictures() {
  for (;;) {
    const tile = enlarged();
    try {
      if (document.hidden) await pause(250);
      else if (tile) await refreshPicture(tile, { raw: Number(element("raw").checked) });
      else await refreshGrid();
    } catch {
      await pause(1000);
    }
  }
}

followState();
followPictures();
