// What is wrong, which is the first thing on a page. The server words each problem, as it does for storm describe.
import { html, nothing } from "./lib/lit-html.js";
import { plural, visible } from "./format.js";
import { badge } from "./parts.js";

const shownAtOnce = 5;

const sentence = (text) => (/[.!?]$/.test(text) ? text : text + ".");

const toneOf = (problem) => (problem.severity === "critical" ? "bad" : "warn");

export const worstFirst = (list) => list.toSorted((a, b) => a.severity.localeCompare(b.severity));

/** Sums up a list, which has the worst first. */
export const problemBadge = (list) => (list.length ? badge(plural(list.length, "problem"), toneOf(list[0])) : nothing);

/** Lists problems. placeOf gives the link to where one is, if there is any. */
export function problems(list, placeOf = () => nothing) {
  if (!list.length) return nothing;
  const item = (p) => html`
    <li class=${toneOf(p)}>
      <span class="severity">${p.severity}</span>
      <span class="text">${p.topology ? html`<strong>${p.topology}:</strong> ` : nothing}${sentence(visible(p.text))} ${placeOf(p)}</span>
    </li>`;
  const rest = list.slice(shownAtOnce);
  return html`
    <section id="problems" class="group ${toneOf(list[0])}" aria-label="Problems">
      <ul>${list.slice(0, shownAtOnce).map(item)}</ul>
      ${rest.length ? html`<details><summary>${plural(rest.length, "more problem")}</summary><ul>${rest.map(item)}</ul></details>` : nothing}
    </section>`;
}
