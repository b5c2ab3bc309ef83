import { ask, element, pause } from "./common.js";
import { pictureQuery } from "./controls.js";
import { enlarged, tiles } from "./tiles.js";
import { duration } from "./times.js";

const GRID_INTERVAL_MS = 100;
const GRID_FETCHES = 3; // A browser opens six connections to one server at most.
const WIDTH_STEP = 160; // Viewers with similar screens share one encoding.
const SERVER_WAIT_MS = 2000;
const QUICK_MS = 200;
const SLOW_MS = 1000;
const OLD_MS = 3000;
const TIMEOUT_MS = 60_000;

function widthOf({ node, halvings }) {
  const pixels = (node.clientWidth * Math.min(devicePixelRatio, 2)) / 2 ** halvings;
  return WIDTH_STEP * Math.max(1, Math.ceil(pixels / WIDTH_STEP));
}

/** One picture at a time, each the newest and small enough for the link, so that it never falls behind. */
async function refreshPicture(tile, query) {
  const after = JSON.stringify(query) === JSON.stringify(tile.asked) ? tile.shown : "";
  const canShrink = widthOf(tile) > WIDTH_STEP;
  const transfer = new AbortController();
  const askedAt = performance.now();
  let timer = setTimeout(() => transfer.abort(), TIMEOUT_MS);
  try {
    const reply = await ask("/frame.jpg", { camera: tile.name, after, ...query }, { signal: transfer.signal });
    const answeredAt = performance.now();
    if (reply.status !== 204) {
      if (canShrink) {
        clearTimeout(timer);
        timer = setTimeout(() => transfer.abort(), OLD_MS);
      }
      const blob = await reply.blob().finally(() => {
        const tookMs = performance.now() - answeredAt;
        if (tookMs > SLOW_MS && canShrink) tile.halvings += 1;
        else if (tookMs < QUICK_MS && tile.halvings) tile.halvings -= 1;
      });
      await showPicture(tile, blob);
      Object.assign(tile, { asked: query, shown: reply.headers.get("Frame") });
    }
    tile.currentAt = Math.min(answeredAt, askedAt + SERVER_WAIT_MS);
  } finally {
    clearTimeout(timer);
  }
}

async function showPicture({ node }, blob) {
  const picture = node.querySelector("img");
  const old = picture.src;
  picture.src = URL.createObjectURL(blob);
  await picture.decode().finally(() => URL.revokeObjectURL(old));
  picture.hidden = false;
}

async function refreshGrid() {
  const waiting = [...tiles.values()].filter(({ node, camera, shown, asked }) => {
    const { top, bottom } = node.getBoundingClientRect();
    const isLast = String(camera.frames - 1) === shown && "wait" in asked;
    return (camera.state === "live" || (camera.frames > 0 && !isLast)) && bottom > 0 && top < innerHeight;
  });
  async function work() {
    while (waiting.length && !enlarged()) {
      const tile = waiting.shift();
      await refreshPicture(tile, { width: widthOf(tile), wait: 0 }).catch(() => pause(1000));
    }
  }
  await Promise.all([pause(GRID_INTERVAL_MS), ...Array.from({ length: GRID_FETCHES }, work)]);
}

/** A picture that has stopped must not pass for a live one. */
export function showAges() {
  for (const { node, currentAt, halvings } of tiles.values()) {
    const ageMs = performance.now() - currentAt;
    const age = node.querySelector("img").hidden ? "Waiting for a picture" : `This picture is ${duration(ageMs / 1000)} old`;
    node.querySelector(".age").textContent = ageMs > OLD_MS ? age : halvings ? "Slow link: smaller pictures" : "";
  }
}

export async function followPictures() {
  for (;;) {
    const tile = enlarged();
    if (document.hidden || element("recordings").open) await pause(250);
    else if (!tile) await refreshGrid();
    else {
      const size = tile.halvings ? { width: widthOf(tile) } : {};
      await refreshPicture(tile, { ...pictureQuery(tile.camera), ...size }).catch(() => pause(1000));
    }
  }
}
