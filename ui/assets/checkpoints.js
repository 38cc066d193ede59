// What a topology's page says of its checkpoints.
import { html, nothing } from "./lib/lit-html.js";
import { savepointButton } from "./actions.js";
import { count, duration, millis, size, unknown, visible } from "./format.js";
import { ago, alarming, notice, section, tiles } from "./parts.js";
import { table, wide, words } from "./table.js";

// A checkpoint is open for much of the time, so only a slow one is news.
const slowMillis = 2000;

const awaiting = (title, awaited = []) => notice("warn", html`<strong>${title}</strong>${awaited.map((what) => "\nWaiting: " + what)}`);

function copies(c) {
  if (c.shared) return ["Copies", "shared", "in gale.state.url"];
  return ["Copies", c.copies ? html`<span class=${c.copies === 1 ? "uneven" : ""}>${count(c.copies)}</span>` : unknown];
}

function rollbacks(c) {
  if (!c.recent_rollbacks?.length) return c.last_cause ? notice("", "The latest rollback's cause: " + visible(c.last_cause)) : nothing;
  return table("rollbacks", c.recent_rollbacks, [
    words("Rolled back", (r) => r.time, (r) => ago(r.time)),
    wide(words("Cause", (r) => visible(r.cause))),
  ]);
}

/** Gives nothing for a tracked topology. */
export function checkpoints(t) {
  const { guarantee, checkpoints: report } = t.insight;
  if (!guarantee) return nothing;
  const c = report ?? {};
  return section("Checkpoints", html`
    ${report ? nothing : notice("warn", "The worker that coordinates checkpoints is not reporting, so nothing is known of them.")}
    ${c.starting ? awaiting("No tuples flow until the next run starts.", c.starting) : nothing}
    ${c.open_age_millis >= slowMillis ? awaiting(`Checkpoint ${c.open} has been open for ${duration(c.open_age_millis / 1000)}.`, c.waiting_for) : nothing}
    ${tiles([
      ["Guarantee for state", guarantee.level],
      ["Last checkpoint", c.last ? duration((c.age_millis ?? 0) / 1000) + " ago" : unknown, c.last && "number " + count(c.last)],
      ["It took", millis(c.duration_millis)],
      ["Size", c.last ? size(c.bytes ?? 0) : unknown],
      copies(c),
      ["Rollbacks", report ? alarming(c.rollbacks ?? 0) : unknown],
    ])}
    ${guarantee.limits.map((limit) => notice("", limit.reason))}
    ${rollbacks(c)}`, t.actions ? savepointButton(t) : nothing);
}
