// A sample of a component's live tuples. It runs only between Start and Stop, or leaving the page.
import { html, nothing, render } from "./lib/lit-html.js";
import { follow } from "./api.js";
import { clock, visible } from "./format.js";
import { members } from "./json.js";
import { badge, datum, empty, notice, section } from "./parts.js";

const keptTuples = 50;
const keptWarnings = 5;
const rate = 5;

/** Splits a filter at its spaces. Double quotes keep a condition's own. */
const conditionsOf = (text) => (text.match(/(?:"[^"]*"|\S)+/g) ?? []).map((condition) => condition.replace(/"([^"]*)"/g, "$1"));

function values({ text, bytes = {} }) {
  if (!text.startsWith("{")) return html`<span class="quiet">${JSON.parse(text)}</span>`; // the worker says why it sent none
  const form = (field) => (Object.hasOwn(bytes, field) ? badge("bytes, as " + bytes[field]) : nothing);
  return [...members(text)].map(([field, value]) => html`<div class="field"><span class="quiet">${visible(field)}</span> ${datum(value)} ${form(field)}</div>`);
}

const row = (t) => html`
  <div class="tuple">
    <div class="origin quiet">${clock(t.time)} · ${t.input ? "received from" : "emitted by"} ${t.component}, task ${t.task}${t.stream === "default" ? "" : ", on " + t.stream}</div>
    <div class="fields">${values(t)}</div>
  </div>`;

customElements.define("gale-tap", class extends HTMLElement {
  #rows = [];
  #shown = [];
  #warnings = [];
  #running;
  #error;

  // A tap holds one of the few connections that a browser allows a server, so one that nobody sees is stopped.
  #stopIfHidden = () => {
    if (document.hidden) this.#running?.abort();
  };

  connectedCallback() {
    document.addEventListener("visibilitychange", this.#stopIfHidden);
    this.#draw();
  }

  disconnectedCallback() {
    document.removeEventListener("visibilitychange", this.#stopIfHidden);
    this.#running?.abort();
  }

  async #start() {
    this.#running?.abort();
    const running = new AbortController();
    const form = new FormData(this.querySelector("form"));
    const where = conditionsOf(form.get("where")).map((condition) => ["where", condition]);
    const query = [["component", this.getAttribute("component")], ["inputs", form.get("side") === "in"], ["rate", rate], ...where];
    [this.#running, this.#rows, this.#shown, this.#warnings, this.#error] = [running, [], [], [], null];
    this.#draw();
    let ending = "The tap has ended.";
    try {
      for await (const lines of follow(["topologies", this.getAttribute("topology"), "tap"], query, running.signal)) {
        for (const line of lines) this.#add(line);
        this.#draw();
      }
    } catch (error) {
      ending = error instanceof TypeError ? "The tap has lost its connection." : error.message;
    }
    if (this.#running !== running) return; // another has taken its place
    this.#error = running.signal.aborted ? null : ending;
    this.#running = null;
    this.#draw();
  }

  #add(line) {
    const { error, warning, ...tuple } = JSON.parse(line);
    if (error) throw new Error(error);
    if (warning) {
      this.#warnings = [...new Set([...this.#warnings, warning])].slice(-keptWarnings);
      return;
    }
    this.#rows = [row({ ...tuple, text: members(line).get("values") }), ...this.#rows].slice(0, keptTuples);
  }

  #submit(event) {
    event.preventDefault();
    this.#start();
  }

  #toggle() {
    if (this.#running) this.#running.abort();
    else this.#start();
  }

  #state(isHeld) {
    if (!this.#rows.length) return nothing;
    if (!this.#running) return html`<p class="quiet">Stopped. These are the last tuples that it saw.</p>`;
    return isHeld ? html`<p class="uneven">Held while you read. Scroll to the top, and fold any value, to go on.</p>` : html`<p class="quiet">A sample, with the newest first.</p>`;
  }

  #draw() {
    const isHeld = this.#shown.length > 0 && Boolean(this.querySelector(".tuples")?.scrollTop || this.querySelector("details[open]"));
    if (!isHeld) this.#shown = this.#rows;
    const tools = html`
      <form class="buttons" @submit=${(event) => this.#submit(event)}>
        ${this.hasAttribute("spout") ? nothing : html`
          <select name="side" aria-label="Which tuples" @change=${() => this.#running && this.#start()}>
            <option value="in">What it receives</option><option value="out">What it emits</option>
          </select>`}
        <input name="where" aria-label="Only tuples where" placeholder="Filter: user=ann total>10" autocomplete="off" autocapitalize="off">
        <button id="tap" type="button" @click=${() => this.#toggle()}>${this.#running ? "Stop" : "Start"}</button>
      </form>`;
    const hint = `It shows about ${rate} tuples a second, and never slows the topology.\nA filter has conditions such as FIELD=VALUE, with =, !=, <, > or ~ for "contains", or any text to look for.`;
    render(section("Live tuples", html`
      ${this.#error ? notice("bad", this.#error) : nothing}
      ${this.#warnings.map((warning) => notice("warn", warning))}
      ${this.#state(isHeld)}
      ${this.#shown.length
        ? html`<div class="scroll tuples" tabindex="0">${this.#shown}</div>`
        : empty(this.#running ? "Waiting for a tuple…" : "The tap is off", hint)}`, tools), this);
  }
});
