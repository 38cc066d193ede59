// The pages of the cluster, and of one supervisor.
import { html, nothing } from "./lib/lit-html.js";
import { read } from "./api.js";
import { filter, matches } from "./filter.js";
import { address, ago, count, duration, figure, millis } from "./format.js";
import { alarming, badge, empty, link, logLink, meter, notice, numbers, section, status, table, tiles, words, workerColumns } from "./parts.js";

async function load() {
  const { topologies, supervisors, nimbuses, version } = await read(["cluster"]);
  return { topologies: topologies ?? [], supervisors: supervisors ?? [], nimbuses: nimbuses ?? [], version };
}

const sum = (rows, key) => rows.reduce((total, row) => total + key(row), 0);
const uptime = numbers("Uptime", (row) => row.uptime, duration);

function concerns(t) {
  const warning = t.warnings?.[0] ?? t.note;
  return html`
    ${t.bottleneck ? badge("bottleneck: " + t.bottleneck.component, "warn") : nothing}
    ${t.figures.rate.failed > 0 ? badge("failing", "bad") : nothing}
    ${warning ? html`<div class="quiet">${warning}</div>` : nothing}`;
}

function topologies(all) {
  if (!all.length) return empty("No topology is running", html`Start a project with <code>storm new</code>, and submit it with <code>storm jar</code>.`);
  const shown = all.filter((t) => matches(t.name + " " + t.owner));
  if (!shown.length) return empty("No topology matches", "The filter looks at names and owners.");
  return table("topologies", shown, [
    words("Name", (t) => t.name, (t) => link(t.name, "topology", t.id)),
    words("Status", (t) => t.status, (t) => html`${status(t.status)} ${concerns(t)}`),
    words("Owner", (t) => t.owner),
    numbers("Emitted/s", (t) => t.figures.rate.emitted, figure),
    numbers("Acked/s", (t) => t.figures.rate.acked, figure),
    numbers("Failed/s", (t) => t.figures.rate.failed, (n) => alarming(n, figure(n))),
    numbers("p99", (t) => t.figures.p99_ms, millis),
    numbers("Workers", (t) => t.workers?.length ?? 0),
    numbers("Tasks", (t) => t.tasks),
    uptime,
  ]);
}

function supervisors(all) {
  if (!all.length) return empty("No supervisor is running", html`Topologies wait until one is. Run <code>storm supervisor</code> on each machine that is to have workers.`);
  return table("supervisors", all, [
    words("Host", (s) => s.host, (s) => link(s.host, "supervisor", s.id)),
    words("Platform", (s) => s.platform),
    words("Version", (s) => s.version),
    numbers("Slots in use", (s) => s.used, (n, s) => meter(n / (s.slots || 1), `${n} of ${s.slots}`)),
    uptime,
  ]);
}

export const cluster = {
  trail: () => [],
  load,
  view: (c) => html`
    <header class="title"><h1>Cluster</h1><span class="quiet">Gale ${c.version}</span></header>
    ${tiles([
      ["Topologies", count(c.topologies.length)],
      ["Supervisors", count(c.supervisors.length)],
      ["Slots in use", `${sum(c.supervisors, (s) => s.used)} of ${sum(c.supervisors, (s) => s.slots)}`],
      ["Acked/s", figure(sum(c.topologies, (t) => t.figures.rate.acked))],
      ["Failed/s", figure(sum(c.topologies, (t) => t.figures.rate.failed))],
    ])}
    ${section("Topologies", topologies(c.topologies), filter("Filter topologies"))}
    <div class="pair">
      ${section("Supervisors", supervisors(c.supervisors))}
      ${section("Nimbus", table("nimbuses", c.nimbuses, [
        words("Address", address),
        words("Role", (n) => String(n.leader), (n) => (n.leader ? badge("leader", "good") : badge("standby"))),
        uptime,
      ]))}
    </div>`,
};

function workers(rows) {
  if (!rows.length) return empty("No worker is assigned here", "Its slots are filled as topologies are submitted or rebalanced.");
  return table("own workers", rows, [
    words("Topology", (w) => w.topology.name, (w) => link(w.topology.name, "topology", w.topology.id)),
    ...workerColumns,
    uptime,
    words("Look inside", () => "", (w) => logLink(w.topology.id, w)),
  ]);
}

function logs(id, found) {
  if (found instanceof Error) return notice("bad", `The logs cannot be listed: ${found.message}`);
  if (!found.length) return empty("No logs", "A worker's log is listed from its start until some time after its topology is killed.");
  return table("logs", found.filter((l) => matches(l.topology_id)), [
    words("Topology", (l) => l.topology_id, (l) => link(l.topology_id, "log", id, l.topology_id, l.port)),
    numbers("Port", (l) => l.port, String),
    numbers("Size", (l) => l.bytes, (n) => figure(n / 1000) + " kB"),
    numbers("Last line", (l) => Date.parse(l.modified), (_, l) => ago(l.modified)),
  ]);
}

export const supervisor = {
  trail: (_id) => [["Supervisor"]],
  load: async (_, id) => ({ ...(await load()), logs: await read(["logs"], { supervisor: id }).catch((error) => error) }),
  view(c, id) {
    const s = c.supervisors.find((other) => other.id === id);
    if (!s) return empty("This supervisor is not running", html`Its workers may be. ${link("Go to the cluster", "")}`);
    const own = c.topologies.flatMap((topology) => (topology.workers ?? []).filter((w) => w.supervisor === id).map((w) => ({ ...w, topology })));
    return html`
      <header class="title"><h1>${s.host}</h1><span class="quiet">supervisor ${s.id}</span></header>
      ${tiles([["Slots in use", `${s.used} of ${s.slots}`], ["Uptime", duration(s.uptime)], ["Platform", s.platform], ["Version", s.version]])}
      ${section("Workers", workers(own))}
      ${section("Logs", logs(id, c.logs), filter("Filter logs"))}`;
  },
};
