// Tables. On a narrow screen each row is a card, in which every figure has its heading above it.
import { html, nothing } from "./lib/lit-html.js";
import { count, unknown } from "./format.js";
import { narrow, redraw } from "./parts.js";

/** A column has a title, what it sorts by, and how a row shows in it. */
export const words = (title, key, show = key) => ({ title, key, show });
export const numbers = (title, key, show = count, hint = nothing) => ({ title, key, show: (row) => show(key(row), row), numeric: true, hint });

/** Gives a column a whole line of a card. The first column always has one. */
export const wide = (column) => ({ ...column, isWide: true });

const maxRows = 500;
const orders = new Map();
const unfolded = new Set();
addEventListener("hashchange", () => unfolded.clear());

const collator = new Intl.Collator("en", { numeric: true });

function sorted(rows, column, sign) {
  const compare = column.numeric ? (a, b) => (a ?? -1) - (b ?? -1) : collator.compare;
  return rows.toSorted((a, b) => sign * compare(column.key(a), column.key(b)));
}

function rest(name, shown, total) {
  if (shown >= total) return nothing;
  if (unfolded.has(name)) return html`<p class="quiet">${count(shown)} of ${count(total)} rows. Sort or filter to see others.</p>`;
  function unfold() {
    unfolded.add(name);
    redraw();
  }
  return html`<p><button class="more" @click=${unfold}>Show ${count(Math.min(total, maxRows) - shown)} more</button></p>`;
}

/** A table that sorts by the heading that is pressed, and remembers that under its name. Columns that are false are left out. */
export function table(name, rows, allColumns) {
  const columns = allColumns.filter(Boolean);
  const order = orders.get(name);
  const by = columns.find((c) => c.title === order?.title);
  const limit = unfolded.has(name) ? maxRows : narrow.matches ? 6 : 15;
  const shown = (by ? sorted(rows, by, order.sign) : rows).slice(0, limit);
  function sort(c) {
    const firstSign = c.numeric ? -1 : 1;
    orders.set(name, { title: c.title, sign: c === by ? -order.sign : firstSign });
    redraw();
  }
  const kind = (c) => (c.numeric ? "number" : c.isWide ? "wide" : "");
  const heading = (c) => html`
    <th class=${kind(c)} title=${c.hint ?? nothing} aria-sort=${c === by ? (order.sign > 0 ? "ascending" : "descending") : nothing}>
      <button @click=${() => sort(c)}>${c.title}</button>
    </th>`;
  function cell(c, row) {
    const content = c.show(row);
    return html`<td class="${kind(c)} ${content === unknown ? "none" : ""}" data-title=${c.title}>${content}</td>`;
  }
  return html`
    <div class="scroll group"><table class="rows ${rows.length < 4 ? "few" : ""} ${columns.length < 10 ? "spacious" : ""}">
      <thead><tr>${columns.map(heading)}</tr></thead>
      <tbody>${shown.map((row) => html`<tr>${columns.map((c) => cell(c, row))}</tr>`)}</tbody>
    </table></div>
    ${rest(name, shown.length, rows.length)}`;
}
