// What the pages share. lit-html sets every value as text, so no name or error becomes markup.
import { html, nothing } from "./lib/lit-html.js";
import { url } from "./api.js";
import { address, count, percent } from "./format.js";

export const href = (...segments) => "#/" + url(segments);
export const link = (text, ...segments) => html`<a href=${href(...segments)}>${text}</a>`;

/** Asks for the page to be drawn again. */
export const redraw = () => dispatchEvent(new Event("redraw"));

export const section = (title, body, tools = nothing) =>
  html`<section aria-label=${title}><header><h2>${title}</h2>${tools}</header>${body}</section>`;

export const empty = (title, hint) => html`<div class="empty"><strong>${title}</strong><p>${hint}</p></div>`;
export const notice = (tone, body) => html`<div class="notice ${tone}">${body}</div>`;
export const badge = (text, tone = "") => html`<span class="badge ${tone}">${text}</span>`;
export const status = (text) => badge(text.toLowerCase(), { ACTIVE: "good", KILLED: "bad" }[text] ?? "warn");
export const alarming = (n, text) => html`<span class=${n > 0 ? "alarming" : ""}>${text}</span>`;

/** Shows [label, value] pairs. */
export const tiles = (pairs) => html`<dl class="tiles">${pairs.map(([label, value]) => html`<div><dt>${label}</dt><dd>${value}</dd></div>`)}</dl>`;

export const meter = (share, text = percent(share), tone = "") =>
  html`<span class="meter ${tone}"><progress aria-hidden="true" max="1" value=${share || 0}></progress>${text}</span>`;

/** A column has a title, what it sorts by, and how a row shows in it. */
export const words = (title, key, show = key) => ({ title, key, show });
export const numbers = (title, key, show = count, hint = nothing) => ({ title, key, show: (row) => show(key(row), row), numeric: true, hint });

const maxRows = 500;
const orders = new Map();
const collator = new Intl.Collator("en", { numeric: true });

/** A table that sorts by the heading that is pressed, and remembers that under its name. */
export function table(name, rows, columns) {
  const order = orders.get(name);
  const by = columns.find((c) => c.title === order?.title);
  const compare = by?.numeric ? (a, b) => a - b : collator.compare;
  const sorted = by ? rows.toSorted((a, b) => order.sign * compare(by.key(a), by.key(b))) : rows;
  const sort = (c) => {
    orders.set(name, { title: c.title, sign: c === by ? -order.sign : c.numeric ? -1 : 1 });
    redraw();
  };
  const align = (c) => (c.numeric ? "number" : "");
  const heading = (c) => html`
    <th class=${align(c)} title=${c.hint ?? nothing} aria-sort=${c === by ? (order.sign > 0 ? "ascending" : "descending") : nothing}>
      <button @click=${() => sort(c)}>${c.title}</button>
    </th>`;
  return html`
    <div class="scroll"><table>
      <thead><tr>${columns.map(heading)}</tr></thead>
      <tbody>${sorted.slice(0, maxRows).map((row) => html`<tr>${columns.map((c) => html`<td class=${align(c)}>${c.show(row)}</td>`)}</tr>`)}</tbody>
    </table></div>
    ${rows.length > maxRows ? html`<p class="quiet">${maxRows} of ${count(rows.length)} rows. Sort to see others.</p>` : nothing}`;
}

export const logLink = (topologyID, worker, text = "Log") =>
  worker?.logviewer ? link(text, "log", worker.supervisor, topologyID, worker.port) : html`<span class="quiet" title="Its supervisor is down">${text}</span>`;

export const workerColumns = [
  words("Worker", address, (w) => html`${link(address(w), "supervisor", w.supervisor)} ${w.silent ? badge("not reporting", "warn") : nothing}`),
  words("Tasks", (w) => Object.entries(w.tasks).map(([id, n]) => (n > 1 ? `${id} ×${n}` : id)).join(", ")),
];
