// Figures as text.

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const whole = new Intl.NumberFormat("en");

export const figure = (n) => compact.format(n).replace("K", "k");
export const count = (n) => whole.format(n);
export const percent = (share) => Math.round(100 * share) + "%";
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const address = ({ host, port }) => (host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`);

export function size(bytes) {
  const [scale, unit] = [[1e9, "GB"], [1e6, "MB"], [1e3, "kB"]].find(([least]) => bytes >= least) ?? [];
  return unit ? `${(bytes / scale).toFixed(1)} ${unit}` : plural(bytes, "byte");
}

export function millis(ms) {
  if (!ms) return "–";
  if (ms < 0.001) return figure(ms * 1e6) + " ns";
  if (ms < 1) return figure(ms * 1000) + " µs";
  return ms < 1000 ? figure(ms) + " ms" : figure(ms / 1000) + " s";
}

/** Gives the two largest units. */
export function duration(seconds) {
  const s = Math.max(0, Math.floor(seconds));
  const parts = [[Math.floor(s / 86400), "d"], [Math.floor(s / 3600) % 24, "h"], [Math.floor(s / 60) % 60, "m"], [s % 60, "s"]];
  const first = parts.findIndex(([n]) => n > 0);
  return first < 0 ? "0s" : parts.slice(first, first + 2).map((part) => part.join("")).join(" ");
}

export const ago = (time) => duration((Date.now() - Date.parse(time)) / 1000) + " ago";
export const throughput = (figures, spout) => (spout ? figures.rate.emitted : figures.rate.executed);
