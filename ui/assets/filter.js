// A page's one search box.
import { html } from "./lib/lit-html.js";
import { redraw } from "./parts.js";

let wanted = "";
addEventListener("hashchange", () => (wanted = ""));

function change(event) {
  wanted = event.target.value.toLowerCase();
  redraw();
}

export const filter = (label) => html`<input type="search" placeholder=${label} aria-label=${label} @input=${change}>`;
export const matches = (text) => text.toLowerCase().includes(wanted);
