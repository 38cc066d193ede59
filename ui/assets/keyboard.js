// Moving by keyboard. An element of the class "group" is one stop for Tab, however many links it has, and the arrows move inside it.

const controls = "a[href], button:enabled, summary";
const membersOf = (group) => [...group.querySelectorAll(controls)].filter((member) => member.checkVisibility());

/** The member that each group was last left at. */
const lastFocused = new WeakMap();

/** Leaves one member of each group in the order of Tab. It is for after each drawing. */
export function settleGroups() {
  for (const group of document.querySelectorAll(".group")) {
    const members = membersOf(group);
    const stop = members.includes(lastFocused.get(group)) ? lastFocused.get(group) : members[0];
    for (const member of members) member.setAttribute("tabindex", member === stop ? 0 : -1);
  }
}

addEventListener("focusin", ({ target }) => {
  const group = target.closest(".group");
  if (!group) return;
  lastFocused.set(group, target);
  settleGroups();
});

/** Returns the member that a key leads to. In a table, up and down go to the first member of another row. */
function neighbour(members, from, key) {
  const before = members.slice(0, members.indexOf(from));
  const after = members.slice(members.indexOf(from) + 1);
  const rowOf = (member) => member?.closest("tr") ?? member;
  const isElsewhere = (member) => rowOf(member) !== rowOf(from);
  switch (key) {
    case "ArrowLeft": return before.at(-1);
    case "ArrowRight": return after[0];
    case "ArrowUp": return before.find((member) => rowOf(member) === rowOf(before.findLast(isElsewhere)));
    case "ArrowDown": return after.find(isElsewhere);
    case "Home": return members[0];
    case "End": return members.at(-1);
    default: return undefined;
  }
}

/** Heeds the arrows, and shortcuts, which is a Map from keys to functions. */
export function listen(shortcuts) {
  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, select, dialog")) return;
    const group = event.target.closest(".group");
    const next = group && neighbour(membersOf(group), event.target, event.key);
    const respond = next ? () => next.focus() : shortcuts.get(event.key);
    if (!respond) return;
    event.preventDefault();
    respond();
  });
}
