// What the pages share. lit-html sets every value as text, so no name or error becomes markup.
import { html, nothing } from "./lib/lit-html.js";
import { now, url } from "./api.js";
import { count, duration, percent, size, unknown, visible } from "./format.js";

export const href = (...segments) => "#/" + url(segments);
export const link = (text, ...segments) => html`<a href=${href(...segments)}>${text}</a>`;

/** Asks for the page to be drawn again. */
export const redraw = () => dispatchEvent(new Event("redraw"));

/** Matches a phone's screen. The style sheet has the same width. */
export const narrow = matchMedia("(max-width: 700px)");
narrow.addEventListener("change", redraw);

export const section = (title, body, tools = nothing) =>
  html`<section aria-label=${title}><header><h2>${title}</h2>${tools}</header>${body}</section>`;

export const empty = (title, hint) => html`<div class="empty"><strong>${title}</strong><p>${hint}</p></div>`;
export const notice = (tone, body) => html`<div class="notice ${tone}">${body}</div>`;
export const badge = (text, tone = "") => html`<span class="badge ${tone}">${text}</span>`;
export const status = (text) => badge(text.toLowerCase(), { ACTIVE: "good", KILLED: "bad" }[text] ?? "warn");
export const finished = (topology) => (topology.finished ? badge("finished", "good") : nothing);
export const alarming = (n, text = count(n)) => html`<span class=${n > 0 ? "alarming" : ""}>${text}</span>`;
export const ago = (time) => html`<time class="together" title=${new Date(time).toLocaleString()}>${duration((now() - new Date(time)) / 1000)} ago</time>`;

/** Shows [label, value] pairs, each with an optional note below it. Those that are false are left out. */
export function tiles(all) {
  const tile = ([label, value, note]) => html`<div><dt>${label}</dt><dd>${value}</dd>${note ? html`<dd class="note">${note}</dd>` : nothing}</div>`;
  return html`<dl class="tiles">${all.filter(Boolean).map(tile)}</dl>`;
}

export function meter(share, text = percent(share), tone = "") {
  if (text === unknown) return unknown;
  return html`<span class="meter ${tone}"><progress aria-hidden="true" max="1" value=${share || 0}></progress>${text}</span>`;
}

/** Shows a key or a value. A long one is folded, and says how long it is. */
export function datum(text, longest = 160) {
  if (text.length <= longest) return html`<code>${visible(text)}</code>`;
  const start = visible(text.slice(0, longest).toWellFormed());
  return html`<details class="datum"><summary><code>${start}…</code> ${badge(size(new Blob([text]).size))}</summary><pre>${visible(text)}</pre></details>`;
}

/** Shows a command, with a button that copies it. Browsers have a clipboard only for TLS and loopback; elsewhere a click selects it. */
export function command(text) {
  async function copy({ target }) {
    await navigator.clipboard.writeText(text);
    target.textContent = "Copied";
    target.addEventListener("blur", () => (target.textContent = "Copy"), { once: true });
  }
  return html`<div class="command"><code>${text}</code>${navigator.clipboard ? html`<button @click=${copy}>Copy</button>` : nothing}</div>`;
}
