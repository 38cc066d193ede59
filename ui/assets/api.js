// Calls to the UI's server. Paths are relative, so that a proxy may put it below a prefix.

const readTimeoutMillis = 20_000;

/** Joins path segments, each escaped, and a query. */
export function url(segments, query) {
  return segments.map(encodeURIComponent).join("/") + (query ? "?" + new URLSearchParams(query) : "");
}

let serverAheadMillis = 0;

/** The time by the server's clock, which the browser's may be far from. */
export const now = () => Date.now() + serverAheadMillis;

// The Date header has whole seconds, and an answer takes time to arrive, so a small difference means nothing.
function compareClocks(response) {
  const ahead = Date.parse(response.headers.get("Date")) - Date.now();
  serverAheadMillis = Math.abs(ahead) > 5000 ? ahead : 0;
}

/** Returns a successful response, or throws an Error with the server's reason and the status. */
async function call(address, options) {
  // Unlike the document's own address, location never has a user and a password in it, which fetch would refuse.
  const response = await fetch(new URL(address, location.href), options).catch(() => {
    throw new Error("The UI's server does not answer.");
  });
  compareClocks(response);
  if (!response.ok) {
    const body = await response.json().catch(() => ({}));
    const reason = body.errorMessage ?? `The answer was ${response.status} ${response.statusText}.`;
    // A proxy's own 404 says nothing about a topology.
    throw Object.assign(new Error(reason), { isMissing: response.status === 404 && "errorMessage" in body });
  }
  return response;
}

/** Asks one of the routes that serve these pages, and returns the response. */
export function get(segments, query, signal = AbortSignal.timeout(readTimeoutMillis)) {
  return call(url(["api", "gale", ...segments], query), { signal });
}

/** Is get for an answer in JSON. */
export async function read(segments, query) {
  const response = await get(segments, query);
  return response.json();
}

/** Changes a topology through Storm's REST API. */
export function act(id, segments, body) {
  return call(url(["api", "v1", "topology", id, ...segments]), { method: "POST", body: body && JSON.stringify(body) });
}

/** Posts to one of the routes that serve these pages, and returns its JSON. */
export async function post(segments, body) {
  const response = await call(url(["api", "gale", ...segments]), { method: "POST", body: body && JSON.stringify(body) });
  return response.json();
}

const longestLine = 1 << 20;

/** Yields a stream's lines, in arrays as they come. It holds one of the six connections that a browser allows a server. */
export async function* follow(segments, query, signal) {
  const response = await get(segments, query, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    const lines = (rest + piece.value).split("\n");
    rest = lines.pop().slice(0, longestLine);
    yield lines;
  }
}
