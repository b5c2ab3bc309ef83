import { ask, element, explain, fromTemplate } from "./common.js";
import { enlarged } from "./tiles.js";
import { dateAndTime, duration } from "./times.js";

const PAGE_LENGTH = 50;
const TIMEOUT_MS = 60_000;

const player = element("player");
/** The time before which each page that was opened begins. An empty one is the present. */
let pages = [""];
let oldest = "";
let listing = new AbortController();

const say = (text) => (element("message").textContent = text);
const sizeText = (bytes) => (bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`);

function makeRow({ name, url, start, seconds, bytes, type, open }) {
  const row = fromTemplate("segment");
  const details = [duration(seconds) + (open ? " so far" : ""), sizeText(bytes), name];
  Object.assign(row.querySelector("time"), { dateTime: start, textContent: dateAndTime(start) });
  row.querySelector("small").textContent = details.join(" · ");
  row.querySelector("a").href = url;
  row.querySelector(".play").hidden = !type.startsWith("video/");
  row.querySelector(".play").onclick = () => {
    for (const other of element("segments").children) other.ariaCurrent = other === row;
    say("");
    // Chromium remembers an address's length, and would never see what a segment has gained since.
    Object.assign(player, { src: `${url}&at=${Date.now()}`, hidden: false, autoplay: true });
  };
  return row;
}

async function showList(refusal = "Recordings need the token.") {
  listing.abort();
  listing = new AbortController();
  const signal = AbortSignal.any([listing.signal, AbortSignal.timeout(TIMEOUT_MS)]);
  const query = { camera: enlarged().name, before: pages.at(-1), limit: PAGE_LENGTH };
  element("older").disabled = true;
  let segments = [];
  let isLocked = false;
  try {
    segments = await (await ask("/recordings", query, { signal })).json();
    say(segments.length ? "" : `There are no ${query.before ? "earlier " : ""}recordings.`);
  } catch (error) {
    if (signal.reason?.name === "AbortError") return;
    isLocked = error.status === 401;
    say(isLocked ? refusal : explain(error));
  }
  oldest = segments[0]?.start;
  element("segments").replaceChildren(...segments.reverse().map(makeRow));
  element("segments").scrollTop = 0;
  element("unlock").hidden = !isLocked;
  element("paging").hidden = isLocked;
  element("newer").disabled = pages.length === 1;
  element("older").disabled = segments.length < PAGE_LENGTH;
}

element("browse").onclick = () => {
  pages = [""];
  element("until").value = "";
  element("title").textContent = `Recordings of ${enlarged().name}`;
  element("segments").replaceChildren();
  say("Loading…");
  element("recordings").showModal();
  showList();
};
element("older").onclick = () => {
  pages.push(oldest);
  showList();
};
element("newer").onclick = () => {
  pages.pop();
  if (pages.length === 1) element("until").value = "";
  showList();
};
element("until").onchange = ({ target }) => {
  const endOfMinute = new Date(new Date(target.value).getTime() + 60_000);
  pages = target.value ? ["", endOfMinute.toISOString()] : [""];
  showList();
};
element("unlock").onsubmit = async (event) => {
  event.preventDefault();
  // The right token brings a cookie. The list says what else happened.
  await ask("/", { token: element("token").value }).catch(() => {});
  element("token").value = "";
  showList("That token is wrong. Try again.");
};
element("recordings").onclose = () => {
  listing.abort();
  player.hidden = true;
  player.removeAttribute("src");
  player.load();
};
player.onerror = () => {
  player.hidden = true;
  say(
    "This segment cannot be played here. If it has only just begun, try again. " +
      "Otherwise it may have been removed, or this browser may lack its format: try Download.",
  );
};
