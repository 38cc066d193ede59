// The page that follows one worker's log.
import { html, nothing, render } from "./lib/lit-html.js";
import { follow, url } from "./api.js";
import { nameOf } from "./figures.js";
import { filter, matches } from "./filter.js";
import { empty, notice, section } from "./parts.js";

const keptLines = 2000;
const retryMillis = 2000;

const toneOf = (line) => (/level\W+ERROR|^(panic|fatal error): /.test(line) ? "alarming" : /level\W+WARN/.test(line) ? "uneven" : "");

// A stack is logged on one line, with its breaks escaped.
const unfold = (line) => (line.includes("\\n\\t") ? line.replaceAll("\\n", "\n").replaceAll("\\t", "\t") : line);

customElements.define("gale-log", class extends HTMLElement {
  #leaving = new AbortController();
  #lines = [];
  #error;
  #frame;
  #source;

  async connectedCallback() {
    for (const { signal } = this.#leaving; !signal.aborted; await new Promise((resume) => setTimeout(resume, retryMillis))) {
      try {
        let lines = [];
        for await (const more of follow(["log"], { ...this.#source, lines: keptLines, follow: true }, signal)) {
          [this.#lines, this.#error] = [(lines = lines.concat(more).slice(-keptLines)), null];
          this.#draw();
        }
      } catch (error) {
        this.#error = error.message;
        this.#draw();
      }
    }
  }

  disconnectedCallback() {
    this.#leaving.abort();
  }

  // The page sets this each time that it is drawn, as it is when the filter changes.
  set source(source) {
    this.#source = source;
    this.#draw();
  }

  #draw() {
    this.#frame ??= requestAnimationFrame(() => {
      const before = this.querySelector("pre");
      const atEnd = !before || before.scrollHeight - before.scrollTop - before.clientHeight < 40;
      const shown = this.#lines.filter(matches).map((line) => html`<div class=${toneOf(line)}>${unfold(line)}</div>`);
      render(html`
        ${this.#error ? notice("bad", this.#error) : nothing}
        ${shown.length ? html`<pre class="log" tabindex="0">${shown}</pre>` : empty("No lines", "New ones show here as they are written.")}`, this);
      if (atEnd) this.querySelector("pre")?.scrollTo(0, 1e9);
      this.#frame = null;
    });
  }
});

export const log = {
  trail: (supervisor, id, _port) => [["Supervisor", "supervisor", supervisor], [nameOf(id), "topology", id], ["Log"]],
  load: async () => ({}),
  view: (_, supervisor, topology, port) => html`
    <header class="title">
      <h1>${nameOf(topology)}</h1><span class="quiet">the worker on port ${port}</span>
      <a class="buttons" href=${url(["api", "gale", "log"], { supervisor, topology, port, lines: -1 })} download="${topology}-${port}.log">Download all that is kept</a>
    </header>
    ${section(`The last ${keptLines} lines`, html`<gale-log .source=${{ supervisor, topology, port }}></gale-log>`, filter("Filter lines"))}`,
};
