// A sample of a component's live tuples. It runs only between Start and Stop, or leaving the page.
import { html, nothing, render } from "./lib/lit-html.js";
import { follow } from "./api.js";
import { empty, notice, section } from "./parts.js";

const keptTuples = 50;
const rate = 5;

customElements.define("gale-tap", class extends HTMLElement {
  #tuples = [];
  #running;
  #error;

  connectedCallback() {
    this.#draw();
  }

  disconnectedCallback() {
    this.#running?.abort();
  }

  async #start() {
    const { signal } = (this.#running = new AbortController());
    const query = { component: this.getAttribute("component"), inputs: this.querySelector("select")?.value === "in", rate };
    [this.#tuples, this.#error] = [[], null];
    this.#draw();
    try {
      for await (const lines of follow(["topologies", this.getAttribute("topology"), "tap"], query, signal)) {
        for (const line of lines) this.#add(line);
        this.#draw();
      }
    } catch (error) {
      this.#error = signal.aborted ? null : error.message;
    }
    this.#running = null;
    this.#draw();
  }

  #add(line) {
    const tuple = JSON.parse(line);
    if (tuple.error) throw new Error(tuple.error);
    // The values are last. They are shown as sent, since parsing rounds large integers.
    tuple.text = line.slice(line.indexOf(',"values":') + ',"values":'.length, -1);
    this.#tuples = [tuple, ...this.#tuples].slice(0, keptTuples);
  }

  #draw() {
    const running = this.#running;
    const tools = html`
      <div class="buttons">
        ${this.hasAttribute("spout") ? nothing : html`
          <select aria-label="Which tuples" ?disabled=${running}><option value="in">What it receives</option><option value="out">What it emits</option></select>`}
        <button id="tap" @click=${() => (running ? running.abort() : this.#start())}>${running ? "Stop" : "Start"}</button>
      </div>`;
    const row = (t) => html`
      <tr>
        <td class="together quiet">${new Date(t.time).toTimeString().slice(0, 8)} · ${t.component}:${t.task} · ${t.stream}</td>
        <td class="wide"><code>${t.text}</code></td>
      </tr>`;
    render(section("Live tuples", html`
      ${this.#error ? notice("bad", this.#error) : nothing}
      ${this.#tuples.length
        ? html`<div class="scroll tuples" tabindex="0"><table>${this.#tuples.map(row)}</table></div>`
        : empty(running ? "Waiting for a tuple…" : "The tap is off", `It shows about ${rate} tuples a second, and never slows the topology.`)}`, tools), this);
  }
});
