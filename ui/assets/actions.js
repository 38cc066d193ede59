// The buttons that change a topology. Each asks first.
import { html, nothing, render } from "./lib/lit-html.js";
import { act, post } from "./api.js";
import { count, plural, size } from "./format.js";
import { notice } from "./parts.js";

const longestWaitSeconds = 3600;

const wait = html`<label>Seconds to wait first<input type="number" name="wait" min="0" max=${longestWaitSeconds} placeholder="until drained"></label>`;
const waitOf = (form) => (form.get("wait") ? Number(form.get("wait")) : "drained");

/** A number that is beyond today's limit may stay as it is. */
const amount = (label, name, value, most) =>
  html`<label><span>${label}</span><input type="number" name=${name} required min="1" max=${Math.max(value, most)} value=${value}></label>`;

function rebalanceFields(t) {
  const executors = t.insight.components.map(({ id }, i) => amount(id, "executors" + i, t.executors[id], t.limits.executors[id]));
  return html`
    ${amount(`Workers, at most ${count(Math.max(t.workers_wanted, t.limits.workers))}`, "workers", t.workers_wanted, t.limits.workers)}
    ${t.workers.length === t.workers_wanted ? nothing : html`<p class="uneven">It asks for ${plural(t.workers_wanted, "worker")}, and has ${t.workers.length}.</p>`}
    ${wait}
    <details><summary>Each component's executors</summary>${executors}</details>`;
}

/** Sends only the numbers that the user has changed, so that it undoes nothing that happened while the dialog was open. */
function rebalance(t, form) {
  const asked = t.insight.components.map(({ id }, i) => [id, Number(form.get("executors" + i))]);
  const rebalanceOptions = { executors: Object.fromEntries(asked.filter(([id, n]) => n !== t.executors[id])) };
  const workers = Number(form.get("workers"));
  if (workers !== t.workers_wanted) rebalanceOptions.numWorkers = workers;
  return act(t.id, ["rebalance", waitOf(form)], { rebalanceOptions });
}

// If a kind has a report, its dialog stays open to give that.
const kinds = {
  Activate: { effect: "Its spouts start to emit again.", send: (t) => act(t.id, ["activate"]) },
  Deactivate: { effect: "Its spouts stop emitting. Tuples in flight finish, and the workers keep running.", send: (t) => act(t.id, ["deactivate"]) },
  Rebalance: {
    effect: "Its spouts pause while its tasks are spread afresh. A task that moves keeps its declared state, and loses whatever else it holds in memory.",
    fields: rebalanceFields,
    send: rebalance,
  },
  Kill: {
    effect: "Its spouts stop, and then its workers. To run it again, you must submit it again. Any state stays, for that.",
    fields: () => wait,
    send: (t, form) => act(t.id, ["kill", waitOf(form)]),
  },
  Save: {
    question: (t) => `Take a savepoint of ${t.name}?`,
    effect: "This keeps the last checkpoint under a name, for a topology to start from, until you drop it. Tuples keep flowing.",
    fields: () => html`<label>Name<input name="name" required autocomplete="off" autocapitalize="off"></label>`,
    send: (t, form) => post(["topologies", t.id, "savepoints"], { name: form.get("name") }),
    report: ({ name, checkpoint }) => `The savepoint ${name} is checkpoint ${count(checkpoint.number)}, and holds ${size(checkpoint.bytes)}.`,
  },
};

function confirm(t, verb) {
  const kind = kinds[verb];
  const dialog = document.body.appendChild(document.createElement("dialog"));
  const close = () => dialog.close();
  async function submit(event) {
    event.preventDefault();
    show({ isSending: true });
    try {
      const answer = await kind.send(t, new FormData(event.target));
      if (kind.report) report(kind.report(answer));
      else close();
    } catch (error) {
      show({ error });
    }
  }
  function report(text) {
    render(html`<h2 id="question">Done</h2><p>${text}</p><div class="buttons"><button @click=${close}>Close</button></div>`, dialog);
    dialog.querySelector("button").focus();
  }
  const show = ({ isSending, error }) => render(html`
    <form @submit=${submit}>
      <h2 id="question">${kind.question?.(t) ?? `${verb} ${t.name}?`}</h2>
      <p>${kind.effect}</p>
      ${kind.fields?.(t)}
      <div role="alert">${error ? notice("bad", error.message) : nothing}</div>
      <div class="buttons">
        <button type="button" ?autofocus=${!kind.report} @click=${close}>${isSending ? "Close" : "Cancel"}</button>
        <button type="submit" class=${verb === "Kill" ? "main danger" : "main"} ?disabled=${isSending}>${isSending ? "Working…" : verb}</button>
      </div>
    </form>`, dialog);
  show({});
  dialog.setAttribute("aria-labelledby", "question");
  // A browser cannot point at a wrong number that is folded away.
  dialog.addEventListener("invalid", ({ target }) => target.closest("details")?.setAttribute("open", ""), { capture: true });
  dialog.addEventListener("close", () => dialog.remove());
  addEventListener("hashchange", close, { once: true });
  dialog.showModal();
}

export function actions(t) {
  const button = (verb) => html`
    <button id=${verb.toLowerCase()} class=${verb === "Kill" ? "danger" : ""} ?disabled=${t.status === "KILLED" && verb !== "Kill"} @click=${() => confirm(t, verb)}>${verb}</button>`;
  return html`<div class="buttons">${[t.status === "INACTIVE" ? "Activate" : "Deactivate", "Rebalance", "Kill"].map(button)}</div>`;
}

export const savepointButton = (t) => html`<button id="savepoint" @click=${() => confirm(t, "Save")}>Take a savepoint</button>`;
