// Search boxes. Each has a name, by which the parts that it narrows ask for it.
import { html } from "./lib/lit-html.js";
import { redraw } from "./parts.js";

const texts = new Map();
addEventListener("hashchange", () => texts.clear());

export const wanted = (name) => texts.get(name) ?? "";
export const matches = (name, text) => text.toLowerCase().includes(wanted(name).toLowerCase());

export function filter(name) {
  function change(event) {
    texts.set(name, event.target.value);
    redraw();
  }
  return html`<input type="search" placeholder="Filter ${name}" aria-label="Filter ${name}" .value=${wanted(name)} @input=${change}>`;
}
