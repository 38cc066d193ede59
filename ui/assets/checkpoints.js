// What a topology's page says of its checkpoints.
import { html, nothing } from "./lib/lit-html.js";
import { count, duration, millis, size } from "./format.js";
import { alarming, notice, tiles } from "./parts.js";

// A checkpoint is open for much of the time, so only a slow one is news.
const slowMillis = 5000;

const awaiting = (title, awaited = []) => notice("warn", html`<strong>${title}</strong>${awaited.map((what) => "\nWaiting: " + what)}`);

/** Gives nothing for a tracked topology. */
export function checkpoints({ guarantee, checkpoints: c }) {
  if (!guarantee) return nothing;
  const rollbacks = c?.rollbacks ?? 0;
  return html`<div id="checkpoints">
    ${tiles([
      ["Guarantee for state", guarantee.level],
      ["Last checkpoint", c?.last ? duration((c.age_millis ?? 0) / 1000) + " ago" : "–"],
      ["It took", millis(c?.duration_millis)],
      ["State", c?.last ? size(c.bytes ?? 0) : "–"],
      ["Rollbacks", c ? alarming(rollbacks, count(rollbacks)) : "–"],
    ])}
    ${c?.starting ? awaiting("No tuples flow until the next run starts.", c.starting) : nothing}
    ${c?.open_age_millis >= slowMillis ? awaiting(`Checkpoint ${c.open} has been open for ${duration(c.open_age_millis / 1000)}.`, c.waiting_for) : nothing}
    ${rollbacks ? notice("", "The latest rollback's cause: " + c.last_cause) : nothing}
    ${guarantee.limits.map((limit) => notice("", limit.reason))}
  </div>`;
}
