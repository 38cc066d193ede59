// What autoscaling has decided or, while it is off, what it advises.
import { html, nothing } from "./lib/lit-html.js";
import { componentLink } from "./figures.js";
import { ago, badge, command, notice, section } from "./parts.js";
import { table, wide, words } from "./table.js";

const outcomeTones = { kept: "good", "taken back": "warn", failed: "bad" };

function changes(step) {
  const all = [...step.changes.map((c) => [c.component, c.from, c.to]), ["workers", step.from_workers, step.to_workers]];
  return all.filter(([, from, to]) => from !== to).map(([what, from, to]) => html`<div>${what} <span class="together">${from} → ${to}</span></div>`);
}

function advice(step) {
  if (!step) return nothing;
  return html`<div id="advice" class="entry"><p>${step.reason}</p>${command(step.command)}${step.caution ? html`<p class="uneven">${step.caution}</p>` : nothing}</div>`;
}

const decisions = (all) => table("decisions", all, [
  words("Decided", (d) => d.time, (d) => ago(d.time)),
  wide(words("Change", (d) => d.kind, (d) => html`<strong>${d.kind}</strong>${changes(d)}`)),
  wide(words("Reason", (d) => d.reason, (d) => html`${d.reason} <span class="quiet">${d.result ?? nothing}</span>`)),
  words("Outcome", (d) => d.outcome, (d) => badge(d.outcome, outcomeTones[d.outcome])),
]);

export function scaling(t) {
  const s = t.insight.scaling;
  if (!s || !(s.enabled || s.advice || s.holds.length || s.decisions.length)) return nothing;
  const hold = (h) => notice("warn", html`<strong>${componentLink(t, h.component)}: ${h.cause}.</strong> ${h.reason}`);
  return section("Scaling", html`
    ${s.advice ? advice(s.advice) : html`<p>${s.status}</p>`}
    ${s.holds.map(hold)}
    ${s.decisions.length ? decisions(s.decisions) : nothing}`, s.enabled ? badge("autoscaling is on", "good") : badge("autoscaling is off"));
}
