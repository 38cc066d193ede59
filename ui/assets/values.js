// The hottest keys, and the tuples that block a topology. Only an admin may see them, and they come from the workers
// themselves, so they are asked for less often than the figures, and never hold those up.
import { read } from "./api.js";

const everyMillis = 5000;
const keptMillis = 3 * everyMillis;

let latest = {};

async function ask(own) {
  own.isAsking = true;
  own.values = await read(["topologies", own.id, "values"]).catch((error) => ({ warnings: [error.message] }));
  own.at = Date.now();
  own.isAsking = false;
}

/** Returns the latest answer about t unless that is old, and asks for the next when it is due. */
export function valuesOf(t) {
  const isOfUse = t.insight.guarantee || t.insight.components?.some((c) => c.skewed);
  if (!t.admin || !isOfUse) return {};
  if (latest.id !== t.id) latest = { id: t.id, at: 0 };
  const age = Date.now() - latest.at;
  if (age > everyMillis && !latest.isAsking) ask(latest);
  return age < keptMillis ? latest.values : {};
}
