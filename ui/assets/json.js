// Taking JSON apart without parsing it, which would round large integers and reorder the members whose names are numbers.

const tokens = /"(?:[^"\\]|\\.)*"|[{}[\],]/g;

/** Returns the text of each element of an array, or of each member of an object. */
export function elements(text) {
  const found = [];
  let depth = 0;
  let start = 0;
  for (const { 0: token, index } of text.matchAll(tokens)) {
    const isClosing = token === "}" || token === "]";
    if (depth === 1 && (isClosing || token === ",")) {
      found.push(text.slice(start, index).trim());
      start = index + 1;
    }
    if (isClosing) depth--;
    if (token === "{" || token === "[") depth++;
    if (depth === 1 && (token === "{" || token === "[")) start = index + 1;
  }
  return found.filter(Boolean);
}

/** Returns a Map from the name of each member of an object to its value's text. */
export function members(text) {
  return new Map(elements(text).map((member) => {
    const [name] = member.match(tokens);
    return [JSON.parse(name), member.slice(member.indexOf(":", name.length) + 1).trim()];
  }));
}
