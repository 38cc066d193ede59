// Keeping up with a log by asking for its end again and again. A stream would hold a connection for each open log, and a
// browser allows a server only six.
import { get } from "./api.js";

// What is kept of a log, and so the most that is asked for at once.
const keptLines = 2000;
const keptCharacters = 1 << 20;
// Most logs grow by fewer lines than this between two looks.
const glance = 100;

/** A line of the page's own, among the log's. */
export const remark = (text) => ({ text, isRemark: true });

async function lastLines({ supervisor, topology, port }, lines) {
  const response = await get(["log"], { supervisor, topology, port, lines });
  const text = await response.text();
  return text.split("\n").slice(0, -1); // what follows the last break is still being written
}

/** Returns those of latest that come after known, or null if the two do not meet. */
function after(known, latest) {
  for (let end = latest.length; end > 0; end--) {
    const shared = Math.min(end, known.length);
    let same = 0;
    while (same < shared && latest[end - 1 - same] === known[known.length - 1 - same]) same++;
    if (shared > 0 && same === shared) return latest.slice(end);
  }
  return null;
}

function trimmed(lines) {
  let characters = 0;
  const lastDropped = lines.findLastIndex(({ text }) => {
    characters += text.length;
    return characters > keptCharacters;
  });
  return lines.slice(Math.min(lastDropped + 1, lines.length - 1)).slice(-keptLines);
}

/** Returns lines with what the log at source has gained since. Lines before the last remark are not taken to be from this log. */
export async function extend(lines, source) {
  const known = lines.slice(lines.findLastIndex((line) => line.isRemark) + 1).map((line) => line.text);
  let latest = await lastLines(source, glance);
  let added = after(known, latest);
  if (!added && latest.length >= glance - 1) {
    const meanLength = latest.join("\n").length / latest.length;
    latest = await lastLines(source, Math.max(glance, Math.min(keptLines, Math.floor(keptCharacters / meanLength))));
    added = after(known, latest);
  }
  const fresh = (added ?? latest).map((text) => ({ text }));
  if (!fresh.length) return lines;
  const gap = added || !known.length ? [] : [remark("Lines are left out here. The download has all that are kept.")];
  return trimmed([...lines, ...gap, ...fresh]);
}
