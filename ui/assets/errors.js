// A topology's errors. The server keeps each distinct one, with its count.
import { html, nothing } from "./lib/lit-html.js";
import { address, count, visible } from "./format.js";
import { ago, badge, empty, section } from "./parts.js";
import { hasLog, logLink } from "./workers.js";

const shownAtOnce = 8;

function entry(t, e, isOpen) {
  const worker = t.workers.find((w) => address(w) === address(e));
  const times = e.count > 1 ? html`${count(e.count)} times${e.varies ? ", with differing details" : ""}. First ${ago(e.first)}, last ${ago(e.time)}.` : nothing;
  return html`
    <details class="error" ?open=${isOpen}>
      <summary>
        ${badge(e.component, e.crash ? "bad" : "warn")} <span class="line">${visible(e.text.split("\n", 1)[0])}</span>
        <span class="quiet together"><span class="count">${e.count > 1 ? `×${count(e.count)}` : nothing}</span> ${ago(e.time)}</span>
      </summary>
      <pre tabindex="0">${visible(e.text)}</pre>
      <p><span class="quiet">${times}</span> ${hasLog(worker) ? logLink(t.id, worker, "The log of " + address(e)) : nothing}</p>
    </details>`;
}

/** Crashes come first. The rest of the order is by first occurrence, so that an error stays put while it is read. */
export function errors(t) {
  if (!t.errors.length) return section("Errors", empty("No errors", "Panics, reported errors and stuck calls show here, with their stacks."));
  const began = (e) => Date.parse(e.first);
  const all = t.errors.toSorted((a, b) => Number(b.crash) - Number(a.crash) || began(b) - began(a));
  const rest = all.slice(shownAtOnce);
  return section("Errors", html`
    <div class="group">
      ${all.slice(0, shownAtOnce).map((e, i) => entry(t, e, i === 0))}
      ${rest.length ? html`<details class="rest"><summary>${count(rest.length)} more</summary>${rest.map((e) => entry(t, e, false))}</details>` : nothing}
    </div>`);
}
