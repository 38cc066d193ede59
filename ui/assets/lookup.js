// Reading a key's state, from the last checkpoint.
import { html, nothing, render } from "./lib/lit-html.js";
import { get } from "./api.js";
import { clock, count } from "./format.js";
import { elements, members } from "./json.js";
import { datum, empty, notice, section } from "./parts.js";
import { table, wide, words } from "./table.js";

customElements.define("gale-lookup", class extends HTMLElement {
  #components = [];
  #isTouched = false;
  #fields = 1;
  #isAsking = false;
  /** Has either an error, or the checkpoint and its entries. */
  #answer;

  set components(ids) {
    // The choices are drawn by position, so once the user has touched the form, a new order would change what is chosen.
    if (!this.#isTouched) this.#components = ids;
    this.#draw();
  }

  async #ask(event) {
    event.preventDefault();
    const form = new FormData(event.target);
    const component = form.get("component");
    const key = form.getAll("key").filter(Boolean);
    this.#isAsking = true;
    this.#answer = null;
    this.#draw();
    try {
      const response = await get(["topologies", this.topology, "state"], [["component", component], ...key.map((field) => ["key", field])]);
      const text = await response.text();
      const { checkpoint, more } = JSON.parse(text);
      this.#answer = { component, key, checkpoint, more, entries: elements(members(text).get("entries") ?? "").map(members) };
    } catch (error) {
      this.#answer = { error: error.message };
    }
    this.#isAsking = false;
    this.#draw();
  }

  #result() {
    if (this.#isAsking) return html`<p class="quiet">Reading…</p>`;
    if (!this.#answer) return html`<p class="quiet">A key is JSON, such as 42 or "42", or else plain text. Without one, the first keys are listed.</p>`;
    const { error, component, key, checkpoint, entries, more } = this.#answer;
    if (error) return notice("bad", error);
    const source = `As of checkpoint ${count(checkpoint.number)}, at ${clock(checkpoint.time)}.`;
    if (!entries.length) return empty(key.length ? `${component} has no state for that key` : `${component} has no state`, source);
    const column = (title, name) => entries.some((e) => e.has(name)) && words(title, (e) => e.get(name) ?? "", (e) => datum(e.get(name) ?? ""));
    const value = column("Value", "value");
    return html`
      <p class="quiet">${source} ${more ? "There are more entries than these." : nothing}</p>
      ${table("entries", entries, [
        column("Key", "key"), words("State", (e) => JSON.parse(e.get("state"))), column("Subkey", "subkey"), value && wide(value), column("Expires", "expires"),
      ])}`;
  }

  #addField() {
    this.#fields++;
    this.#draw();
  }

  #draw() {
    const field = (label) => html`<input name="key" aria-label=${label} placeholder=${label} autocomplete="off" autocapitalize="off">`;
    const form = html`
      <form class="buttons" @focusin=${() => (this.#isTouched = true)} @submit=${(event) => this.#ask(event)}>
        <select name="component" aria-label="Component" ?hidden=${this.#components.length === 1}>${this.#components.map((id) => html`<option value=${id}>${id}</option>`)}</select>
        ${Array.from({ length: this.#fields }, (_, i) => field(i ? "Field " + (i + 1) : "Key"))}
        <button type="button" aria-label="Add a field" title="For a key of several fields" @click=${() => this.#addField()}>+</button>
        <button type="submit">Look up</button>
      </form>`;
    render(section("Look up a key", html`<div role="status">${this.#result()}</div>`, form), this);
  }
});
