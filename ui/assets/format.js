// Figures as text. A figure that is not known is a dash, and never 0.

export const unknown = "–";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const rounded = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const whole = new Intl.NumberFormat("en");

const ifKnown = (show) => (n) => (Number.isFinite(n) ? show(n) : unknown);

export const figure = ifKnown((n) => compact.format(n).replace("K", "k"));
export const count = ifKnown((n) => whole.format(n));
export const percent = ifKnown((share) => Math.round(100 * share) + "%");
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const address = ({ host, port }) => (host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`);
export const clock = (time) => new Date(time).toTimeString().slice(0, 8);

/** Takes the first of units, each 1,000 of the one before, in which the rounded amount has at most three digits. */
function scaled(amount, units) {
  const fitting = units.findIndex((_, i) => amount / 1000 ** i < 999.5);
  const step = fitting < 0 ? units.length - 1 : fitting;
  return `${rounded.format(amount / 1000 ** step)} ${units[step]}`;
}

export const size = ifKnown((bytes) => (bytes === 1 ? "1 byte" : scaled(bytes, ["bytes", "kB", "MB", "GB", "TB"])));

/** Shows a time that was measured. The server gives 0 where there was nothing to measure. */
export function millis(ms) {
  if (!ms) return unknown;
  return ms < 60_000 ? scaled(ms * 1e6, ["ns", "µs", "ms", "s"]) : duration(ms / 1000);
}

/** Gives the two largest units. */
export const duration = ifKnown((seconds) => {
  const s = Math.max(0, Math.floor(seconds));
  const parts = [[Math.floor(s / 86400), "d"], [Math.floor(s / 3600) % 24, "h"], [Math.floor(s / 60) % 60, "m"], [s % 60, "s"]];
  const first = parts.findIndex(([n]) => n > 0);
  return first < 0 ? "0s" : parts.slice(first, first + 2).map((part) => part.join("")).join(" ");
});

export const throughput = (figures, spout) => (spout ? figures.rate.emitted : figures.rate.executed);

// Controls other than tabs and line breaks, and the marks that change the direction of the text after them.
const unseen = /[^\P{Cc}\t\n]|\p{Bidi_Control}/gu;

/** Writes out the characters of a user's text that would hide, or reorder their neighbours. */
export const visible = (text) => text.replace(unseen, (c) => "\\u" + c.charCodeAt(0).toString(16).padStart(4, "0"));
