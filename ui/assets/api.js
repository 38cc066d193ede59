// Calls to the UI's server. Paths are relative, so that a proxy may put it below a prefix.

/** Joins path segments, each escaped, and a query. */
export function url(segments, query) {
  return segments.map(encodeURIComponent).join("/") + (query ? "?" + new URLSearchParams(query) : "");
}

/** Returns a successful response, or throws an Error with the server's reason and the status. */
async function call(address, options) {
  const response = await fetch(address, options).catch(() => {
    throw new Error("The UI's server does not answer. Check that storm ui is running.");
  });
  if (!response.ok) {
    const body = await response.json().catch(() => ({}));
    throw Object.assign(new Error(body.errorMessage ?? response.statusText), { status: response.status });
  }
  return response;
}

/** Reads one of the routes that serve these pages. */
export async function read(segments, query) {
  return (await call(url(["api", "gale", ...segments], query), { signal: AbortSignal.timeout(20_000) })).json();
}

/** Changes a topology. */
export function act(id, segments, body) {
  return call(url(["api", "v1", "topology", id, ...segments]), { method: "POST", body: body && JSON.stringify(body) });
}

const longestLine = 1 << 20;

/** Yields a stream's lines, in arrays as they come. */
export async function* follow(segments, query, signal) {
  const response = await call(url(["api", "gale", ...segments], query), { signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", piece; !(piece = await reader.read()).done; ) {
    const lines = (rest + piece.value).split("\n");
    rest = lines.pop().slice(0, longestLine);
    yield lines;
  }
}
