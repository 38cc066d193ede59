// The page of the cluster.
import { html, nothing } from "./lib/lit-html.js";
import { read } from "./api.js";
import { filter, matches } from "./filter.js";
import { address, count, duration, figure, millis, unknown } from "./format.js";
import { alarming, badge, empty, finished, href, link, meter, section, status, tiles } from "./parts.js";
import { problemBadge, problems } from "./problems.js";
import { drains, offerColumns, serviceBadges } from "./resources.js";
import { numbers, table, wide, words } from "./table.js";

export async function readCluster() {
  const c = await read(["cluster"]);
  for (const list of ["topologies", "supervisors", "nimbuses", "stopped", "drains", "problems"]) c[list] ??= [];
  return c;
}

async function load() {
  const c = await readCluster();
  if (c.alone && c.topologies.length) location.replace(new URL(href("topology", c.topologies[0].id), location.href));
  return c;
}

const sum = (rows, key) => rows.reduce((total, row) => total + key(row), 0);
const uptime = numbers("Uptime", (row) => row.uptime, duration);

/** Gives nothing for a topology that could not be read, or none of whose workers reports. */
const figuresOf = (t) => (t.workers?.some((w) => !w.silent) ? t.figures : null);

function concerns(t) {
  return html`<span class="badges">
    ${status(t.status)} ${finished(t)} ${problemBadge(t.problems)}
    ${t.bottleneck ? badge("bottleneck: " + t.bottleneck.component, "warn") : nothing}
  </span>`;
}

/** Spouts that send no message ids, as in a stream, have nothing to ack. A zero would say that their work has stopped. */
function ackRate(f) {
  const isUntracked = f && f.total.emitted > 0 && f.total.acked + f.total.failed + f.pending === 0;
  return isUntracked ? null : f?.rate.acked;
}

function topologies(all) {
  if (!all.length) return empty("No topology is running", html`Start a project with <code>storm new</code>, and submit it with <code>storm jar</code>.`);
  const shown = all.filter((t) => matches("topologies", t.name + " " + t.owner));
  if (!shown.length) return empty("No topology matches", "The filter looks at names and owners.");
  const troubledFirst = shown.toSorted((a, b) => Math.sign(b.problems.length) - Math.sign(a.problems.length));
  return table("topologies", troubledFirst, [
    words("Name", (t) => t.name, (t) => link(t.name, "topology", t.id)),
    wide(words("Status", (t) => t.status, concerns)),
    all.some((t) => t.owner) && words("Owner", (t) => t.owner),
    numbers("Emitted/s", (t) => figuresOf(t)?.rate.emitted, figure),
    numbers("Acked/s", (t) => ackRate(figuresOf(t)), figure),
    numbers("Failed/s", (t) => figuresOf(t)?.rate.failed, (n) => alarming(n, figure(n))),
    numbers("p99", (t) => figuresOf(t)?.p99_ms, millis, "The latency that 99% of tuples stay below"),
    numbers("Workers", (t) => t.workers?.length ?? 0),
    numbers("Tasks", (t) => t.tasks),
    uptime,
  ]);
}

const stoppedOnes = (c, role) => c.stopped.filter((daemon) => daemon.role === role).map((daemon) => ({ ...daemon, isStopped: true }));
const stoppedBadge = (daemon) => badge(`stopped ${duration(daemon.ago)} ago`, "bad");

function supervisors(c) {
  const all = [...stoppedOnes(c, "supervisor"), ...c.supervisors.toSorted((a, b) => a.label.localeCompare(b.label, "en", { numeric: true }))];
  if (!all.length) return empty("No supervisor is running", html`Topologies wait until one is. Run <code>storm supervisor</code> on each machine that is to have workers.`);
  return table("supervisors", all, [
    words("Host", (s) => s.label, (s) => html`${link(s.label, "supervisor", s.id)} ${s.isStopped ? stoppedBadge(s) : nothing} ${serviceBadges(c, s)}`),
    numbers("Slots in use", (s) => s.used, (n, s) => (s.isStopped ? unknown : meter(n / (s.slots || 1), `${n} of ${s.slots}`))),
    ...offerColumns(all),
    words("Platform", (s) => s.platform ?? unknown),
    words("Version", (s) => s.version ?? unknown),
    uptime,
  ]);
}

function nimbuses(c) {
  const role = (n) => (n.isStopped ? stoppedBadge(n) : n.leader ? badge("leader", "good") : badge("standby"));
  return table("nimbuses", [...stoppedOnes(c, "nimbus"), ...c.nimbuses], [words("Address", address), words("Role", (n) => String(n.leader), role), uptime]);
}

/** A sum that lacks some topologies says so. */
function rateTile(label, c, kind) {
  const known = c.topologies.filter(figuresOf);
  const rate = known.length || !c.topologies.length ? sum(known, (t) => t.figures.rate[kind]) : null;
  return [label, figure(rate), known.length < c.topologies.length && `from ${known.length} of ${c.topologies.length} topologies`];
}

function placeOf(c, problem) {
  const t = c.topologies.find((other) => other.name === problem.topology);
  return t ? link("Open " + t.name, "topology", t.id) : nothing;
}

export const cluster = {
  trail: () => [],
  load,
  view: (c) => html`
    <header class="title"><h1>Cluster</h1><span class="quiet">Gale ${c.version}</span></header>
    ${problems(c.problems, (problem) => placeOf(c, problem))}
    ${drains(c)}
    ${tiles([
      ["Topologies", count(c.topologies.length)],
      ["Supervisors", count(c.supervisors.length)],
      ["Slots in use", `${sum(c.supervisors, (s) => s.used)} of ${sum(c.supervisors, (s) => s.slots)}`],
      rateTile("Emitted/s", c, "emitted"),
      c.topologies.some((t) => ackRate(figuresOf(t)) != null) && rateTile("Acked/s", c, "acked"),
      rateTile("Failed/s", c, "failed"),
    ])}
    ${section("Topologies", topologies(c.topologies), filter("topologies"))}
    ${section("Supervisors", supervisors(c))}
    ${section("Nimbus", nimbuses(c))}`,
};
