// The page of one supervisor.
import { html } from "./lib/lit-html.js";
import { read } from "./api.js";
import { readCluster } from "./cluster.js";
import { filter, matches } from "./filter.js";
import { duration, size } from "./format.js";
import { ago, empty, link, notice, section, tiles } from "./parts.js";
import { offerTiles, service } from "./resources.js";
import { numbers, table, words } from "./table.js";
import { logLink, workerColumns } from "./workers.js";

async function load(_, id) {
  const logs = await read(["logs"], { supervisor: id }).catch((error) => error);
  return { ...(await readCluster()), logs: logs ?? [] };
}

function workers(c, id) {
  const rows = c.topologies.flatMap((topology) => (topology.workers ?? []).filter((w) => w.supervisor === id).map((w) => ({ ...w, topology })));
  if (!rows.length) return empty("No worker is assigned here", "Slots are filled as topologies are submitted or rebalanced.");
  return table("own workers", rows, [
    words("Topology", (w) => w.topology.name, (w) => link(w.topology.name, "topology", w.topology.id)),
    ...workerColumns,
    words("Look inside", () => "", (w) => logLink(w.topology.id, w)),
  ]);
}

function logs(id, found) {
  if (found instanceof Error) return notice("bad", `The logs cannot be listed: ${found.message}`);
  if (!found.length) return empty("No logs", "A worker's log is listed from its start until some time after its topology is killed.");
  return table("logs", found.filter((l) => matches("logs", l.topology_id)), [
    words("Topology", (l) => l.topology_id, (l) => link(l.topology_id, "log", id, l.topology_id, l.port)),
    numbers("Port", (l) => l.port, String),
    numbers("Size", (l) => l.bytes, size),
    numbers("Last line", (l) => Date.parse(l.modified), ago),
  ]);
}

const title = (s) => html`<header class="title"><h1>${s.label}</h1><span class="quiet">supervisor ${s.id}</span></header>`;

function absent(c, id) {
  const s = c.stopped.find((other) => other.id === id);
  if (!s) return empty("This supervisor is not running", html`Its workers may be. ${link("Go to the cluster", "")}`);
  return html`
    ${title(s)}
    ${notice("bad", html`<strong>This supervisor stopped ${duration(s.ago)} ago.</strong> Until it is back, nothing restarts its workers, and their logs cannot be read.`)}
    ${section("Workers", workers(c, id))}`;
}

export const supervisor = {
  trail: (_id) => [["Supervisor"]],
  load,
  view(c, id) {
    const s = c.supervisors.find((other) => other.id === id);
    if (!s) return absent(c, id);
    return html`
      ${title(s)}
      ${service(c, s)}
      ${tiles([["Slots in use", `${s.used} of ${s.slots}`], ...offerTiles(s), ["Uptime", duration(s.uptime)], ["Version", s.version, s.platform]])}
      ${section("Workers", workers(c, id))}
      ${section("Logs", logs(id, c.logs), filter("logs"))}`;
  },
};
