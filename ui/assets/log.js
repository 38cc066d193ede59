// The page that follows one worker's log, and follows the worker when that moves.
import { html, nothing, render } from "./lib/lit-html.js";
import { read, url } from "./api.js";
import { nameOf } from "./figures.js";
import { filter, matches, wanted } from "./filter.js";
import { address, count, visible } from "./format.js";
import { href, link, notice } from "./parts.js";
import { extend, remark } from "./tail.js";

const longestLine = 16_000;

const toneOf = (line) => (/level\W+ERROR|^(panic|fatal error): /.test(line) ? "alarming" : /level\W+WARN/.test(line) ? "uneven" : "");

// A stack is logged on one line, with its breaks escaped.
const unfold = (line) => (line.includes("\\n\\t") ? line.replaceAll("\\n", "\n").replaceAll("\\t", "\t") : line);

// A line keeps its element, so that a busy log costs the browser only its new lines.
const rows = new WeakMap();

function rowOf(line) {
  if (!rows.has(line)) {
    const { text, isRemark } = line;
    const cut = text.length > longestLine ? `… and ${count(text.length - longestLine)} more characters` : "";
    const row = document.createElement("div");
    row.className = isRemark ? "remark" : toneOf(text);
    row.textContent = visible(unfold(text.slice(0, longestLine))) + cut;
    rows.set(line, row);
  }
  return rows.get(line);
}

/** Makes lines the content of view, and leaves alone those that are there already. */
function show(view, lines) {
  const due = new Set(lines.map(rowOf));
  for (const row of [...view.children]) {
    if (!due.has(row)) row.remove();
  }
  let next = view.firstChild;
  for (const row of due) {
    if (row === next) next = next.nextSibling;
    else view.insertBefore(row, next);
  }
}

customElements.define("gale-log", class extends HTMLElement {
  #latest = [];
  #shown = [];
  #filter = "";
  #isPaused = false;
  /** Where the view was scrolled to when it last went to the end. */
  #leftAt = 0;

  // The page sets this each time that it is drawn, as it is when the filter changes.
  set lines(lines) {
    this.#latest = lines;
    queueMicrotask(() => this.#update());
  }

  /** Says whether the user has scrolled up, or has selected some of the text. */
  get #isBeingRead() {
    const view = this.querySelector("pre");
    if (!view) return false;
    const selection = getSelection();
    // A change of the window's size can make either of these true, but not both.
    const isScrolledUp = view.scrollTop < this.#leftAt && view.scrollHeight - view.scrollTop - view.clientHeight > 20;
    return isScrolledUp || (!selection.isCollapsed && view.contains(selection.anchorNode));
  }

  #update() {
    const isRefiltered = this.#filter !== wanted("lines");
    this.#isPaused ||= this.#isBeingRead;
    const hasChanged = isRefiltered || (!this.#isPaused && this.#shown !== this.#latest);
    if (!this.#isPaused) this.#shown = this.#latest;
    this.#filter = wanted("lines");
    this.#draw(hasChanged);
  }

  #toggle() {
    this.#isPaused = !this.#isPaused;
    getSelection().removeAllRanges();
    if (!this.#isPaused) this.#shown = this.#latest;
    this.#draw(!this.#isPaused);
  }

  #draw(hasChanged) {
    const news = this.#shown === this.#latest ? "" : ", and there are newer lines";
    render(html`
      <section aria-label="Lines">
        <header>
          <h2 class=${this.#isPaused ? "uneven" : ""}>${this.#isPaused ? "Paused" + news : "The latest lines"}</h2>
          <div class="buttons">${filter("lines")}<button id="pause" @click=${() => this.#toggle()}>${this.#isPaused ? "Resume" : "Pause"}</button></div>
        </header>
        <pre class="log" tabindex="0"></pre>
      </section>`, this);
    if (this.#isPaused && !hasChanged) return;
    const view = this.querySelector("pre");
    const lines = this.#shown.filter((line) => line.isRemark || matches("lines", line.text));
    show(view, lines.length ? lines : [remark(this.#filter ? "No line matches." : "The log has no lines yet.")]);
    view.scrollTo(0, view.scrollHeight);
    this.#leftAt = view.scrollTop;
  }
});

/** Returns the topology's workers, which are none once it has been killed. */
async function workersOf(topology) {
  try {
    const t = await read(["topologies", topology], { after: Number.MAX_SAFE_INTEGER });
    return t.workers ?? [];
  } catch (error) {
    if (error.isMissing) return [];
    throw error;
  }
}

const isAt = (worker, { supervisor, port }) => worker.supervisor === supervisor && String(worker.port) === String(port);

/** Returns the worker that took over from one that is gone: a new one if there is any, and the one with most of its tasks. */
function heirOf(gone, before, workers) {
  const newcomers = workers.filter((w) => !before.some((old) => isAt(old, w)));
  const shared = (w) => Object.entries(gone.tasks).reduce((sum, [id, tasks]) => sum + Math.min(tasks, w.tasks[id] ?? 0), 0);
  return (newcomers.length ? newcomers : workers).toSorted((a, b) => shared(b) - shared(a))[0];
}

// A log whose worker had left before the page was opened was opened for its own sake, and is not left.
async function load(previous, supervisor, topology, port) {
  const workers = await workersOf(topology);
  const worker = workers.find((w) => isAt(w, { supervisor, port }));
  const lines = previous?.lines ?? [];
  const heir = !worker && previous?.followed && heirOf(previous.followed, previous.workers, workers);
  if (heir) {
    const moved = remark(`The worker moved from ${address(previous.followed)} to ${address(heir)}, whose log follows.`);
    const path = [heir.supervisor, topology, String(heir.port)];
    return { workers, worker: heir, followed: heir, path, lines: await extend([...lines, moved], { ...heir, topology }) };
  }
  return { workers, worker, followed: worker ?? previous?.followed, lines: await extend(lines, { supervisor, topology, port }) };
}

function others({ workers, worker }, topology) {
  if (workers.every((w) => w === worker)) return nothing;
  const choice = (w) => html`<a href=${href("log", w.supervisor, topology, w.port)} aria-current=${w === worker ? "page" : nothing}>${address(w)}</a>`;
  return html`<div class="jumps group" aria-label="The topology's workers">${workers.map(choice)}</div>`;
}

function absence({ workers, worker }, topology) {
  if (worker) return worker.silent ? notice("warn", "This worker is not reporting: it is starting, down or cut off.") : nothing;
  if (!workers.length) return notice("warn", html`<strong>This log has ended.</strong> The topology has no worker.`);
  return notice("warn", html`<strong>This log has ended.</strong> The workers of ${link(nameOf(topology), "topology", topology)} now run elsewhere.`);
}

export const log = {
  trail: (supervisor, id, _port) => [["Supervisor", "supervisor", supervisor], [nameOf(id), "topology", id], ["Log"]],
  load,
  view: (data, supervisor, topology, port) => html`
    <header class="title">
      <h1>${nameOf(topology)}</h1><span class="quiet">the worker ${data.worker ? "at " + address(data.worker) : "that had port " + port}</span>
      <a class="buttons" href=${url(["api", "gale", "log"], { supervisor, topology, port, lines: -1 })} download="${topology}-${port}.log">Download</a>
    </header>
    ${absence(data, topology)}
    ${others(data, topology)}
    <gale-log .lines=${data.lines}></gale-log>`,
};
