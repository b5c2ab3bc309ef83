const TIMEOUT_MS = 6000;

export const element = (id) => document.getElementById(id);
export const fromTemplate = (id) => element(id).content.firstElementChild.cloneNode(true);
export const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
export const pause = (ms) => new Promise((done) => setTimeout(done, ms));

/** Throws an error with the reply's `status` and text, unless the request succeeds. */
export async function ask(path, query = {}, options = {}) {
  const reply = await fetch(`${path}?${new URLSearchParams(query)}`, { signal: AbortSignal.timeout(TIMEOUT_MS), ...options });
  if (!reply.ok) throw Object.assign(new Error(await reply.text()), { status: reply.status });
  return reply;
}

export const explain = (error) => (error.status ? error.message : "Drypoint does not answer.");
