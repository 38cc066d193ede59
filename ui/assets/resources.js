// CPU, memory and named resources: what supervisors offer, what topologies ask for, and which nodes are out of service.
import { html, nothing } from "./lib/lit-html.js";
import { componentLink } from "./figures.js";
import { figure, size, unknown, visible } from "./format.js";
import { badge, meter, notice, section, tiles } from "./parts.js";
import { numbers, table, wide, words } from "./table.js";

// The server counts CPU in hundredths of a core, and memory in MB.
const cores = (cpu = 0) => figure(cpu / 100);
const memory = (mb = 0) => (mb ? size(mb * 1e6) : "0");
const named = (amounts) => Object.entries(amounts?.named ?? {});
const isZero = (amounts) => !amounts?.cpu && !amounts?.memory_mb && !named(amounts).length;

function inWords(amounts) {
  const parts = [
    amounts.cpu && `${cores(amounts.cpu)} ${amounts.cpu === 100 ? "core" : "cores"}`,
    amounts.memory_mb && memory(amounts.memory_mb),
    ...named(amounts).map(([name, amount]) => `${figure(amount)} ${name}`),
  ];
  return parts.filter(Boolean).map((part) => part.replace(" ", "\u00a0")).join(", ") || "nothing";
}

/** A supervisor that has stopped, or is of the first release, does not say what it offers. */
function reserved(s, member, show) {
  const offered = s.offered?.[member];
  const used = s.reserved?.[member] ?? 0;
  return offered ? meter(used / offered, `${show(used)} of ${show(offered)}`) : unknown;
}

const others = (s) => named(s.offered).map(([name, amount]) => `${name}: ${figure(s.reserved?.named?.[name] ?? 0)} of ${figure(amount)}`).join(", ");

/** The columns of a table of supervisors. */
export const offerColumns = (all) => [
  numbers("Cores reserved", (s) => s.reserved?.cpu, (_, s) => reserved(s, "cpu", cores), "What its executors have asked for, and not what they use"),
  numbers("Memory reserved", (s) => s.reserved?.memory_mb, (_, s) => reserved(s, "memory_mb", memory), "What its executors have asked for, and not what they use"),
  all.some(others) && wide(words("Other resources", others)),
  all.some((s) => s.rack) && words("Rack", (s) => s.rack ?? ""),
];

/** The same as tiles. */
export const offerTiles = (s) => [
  s.offered?.cpu && ["Cores reserved", `${cores(s.reserved.cpu)} of ${cores(s.offered.cpu)}`],
  s.offered?.memory_mb && ["Memory reserved", memory(s.reserved.memory_mb), "of " + memory(s.offered.memory_mb)],
  others(s) && ["Other resources", others(s)],
  s.rack && ["Rack", s.rack],
];

const drainOf = (c, s) => c.drains.find((drain) => drain.host === s.host);

export function serviceBadges(c, s) {
  const drain = drainOf(c, s);
  return html`${s.unhealthy ? badge("unhealthy", "bad") : nothing} ${drain ? badge(drain.stage === "draining" ? "draining" : "drained", "warn") : nothing}`;
}

function drainNotice({ host, stage, waits_for: awaited }) {
  if (stage === "draining") return notice("warn", html`<strong>${host} is being drained.</strong>${(awaited ?? []).map((what) => "\nWaiting: " + what)}`);
  const state = stage === "drained" ? "It may be switched off." : "Its supervisor is not running.";
  return notice("", html`<strong>${host} is drained, and gets no workers.</strong> ${state}`);
}

export const drains = (c) => c.drains.map(drainNotice);

/** Says why a supervisor takes no workers, if it does not. */
export function service(c, s) {
  const drain = drainOf(c, s);
  return html`
    ${s.unhealthy ? notice("bad", html`<strong>It fails its health check, and gets no workers:</strong> ${visible(s.unhealthy)}`) : nothing}
    ${drain ? drainNotice(drain) : nothing}`;
}

/** The section of a topology's page. One that asks for nothing has none. */
export function resources(t) {
  if (isZero(t.resources?.requested)) return nothing;
  const rows = Object.entries(t.resources.components ?? {}).filter(([, amounts]) => !isZero(amounts));
  return section("Resources", html`
    ${tiles([["Asked for", inWords(t.resources.requested)], ["Assigned", inWords(t.resources.assigned)]])}
    ${rows.length ? table("resources", rows, [
      words("Component", ([id]) => id, ([id]) => componentLink(t, id)),
      wide(words("Each executor asks for", ([, amounts]) => inWords(amounts))),
    ]) : nothing}`);
}
