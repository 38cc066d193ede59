// The buttons that change a topology. Each asks first.
import { html, nothing, render } from "./lib/lit-html.js";
import { act } from "./api.js";
import { notice } from "./parts.js";

const number = (label, name, value, least, placeholder = "") =>
  html`<label>${label}<input type="number" name=${name} min=${least} value=${value} placeholder=${placeholder}></label>`;
const wait = number("Seconds to wait first", "wait", "", 0, "until drained");
const waitOf = (form) => form.get("wait") || "drained";

const kinds = {
  Activate: { effect: "Its spouts start to emit again.", send: (t) => act(t.id, ["activate"]) },
  Deactivate: { effect: "Its spouts stop emitting. Tuples in flight finish, and the workers keep running.", send: (t) => act(t.id, ["deactivate"]) },
  Rebalance: {
    effect: "Its spouts pause while its tasks are spread afresh. A task that moves keeps its declared state, and loses whatever else it holds in memory.",
    fields: (t) => [number("Workers", "workers", t.config?.["topology.workers"] ?? t.workers.length, 1), wait],
    send: (t, form) => act(t.id, ["rebalance", waitOf(form)], { rebalanceOptions: { numWorkers: Number(form.get("workers")) } }),
  },
  Kill: {
    effect: "Its spouts stop, and then its workers. To run it again, you must submit it again. Any state stays, for that.",
    fields: () => wait,
    send: (t, form) => act(t.id, ["kill", waitOf(form)]),
  },
};

function confirm(t, verb) {
  const kind = kinds[verb];
  const dialog = document.body.appendChild(document.createElement("dialog"));
  const close = () => dialog.close();
  async function submit(event) {
    event.preventDefault();
    show({ sending: true });
    await kind.send(t, new FormData(event.target)).then(close, (error) => show({ error }));
  }
  const show = ({ sending, error }) => render(html`
    <form @submit=${submit}>
      <h2 id="question">${verb} ${t.name}?</h2>
      <p>${kind.effect}</p>
      ${kind.fields?.(t)}
      <div role="alert">${error ? notice("bad", error.message) : nothing}</div>
      <div class="buttons">
        <button type="button" autofocus @click=${close}>Cancel</button>
        <button type="submit" class=${verb === "Kill" ? "main danger" : "main"} ?disabled=${sending}>${verb}</button>
      </div>
    </form>`, dialog);
  show({});
  dialog.setAttribute("aria-labelledby", "question");
  dialog.addEventListener("close", () => dialog.remove());
  addEventListener("hashchange", close, { once: true });
  dialog.showModal();
}

export function actions(t) {
  const button = (verb) => html`
    <button id=${verb.toLowerCase()} class=${verb === "Kill" ? "danger" : ""} ?disabled=${t.status === "KILLED" && verb !== "Kill"} @click=${() => confirm(t, verb)}>${verb}</button>`;
  return html`<div class="buttons">${[t.status === "INACTIVE" ? "Activate" : "Deactivate", "Rebalance", "Kill"].map(button)}</div>`;
}
