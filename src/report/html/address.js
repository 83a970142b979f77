// Keeps the reader's place in the address, `#BUG?job=NAME&filter=WORDS`, so that a link leads a
// colleague to it and Back leads to the one before.

function placeInAddress() {
  const [key, query] = location.hash.slice(1).split("?");
  const fields = new URLSearchParams(query);
  return { key, job: fields.get("job") ?? "", filter: fields.get("filter") ?? "" };
}

function addressOf({ key, ...fields }) {
  const query = String(new URLSearchParams(Object.entries(fields).filter(([, value]) => value)));
  return `#${key}${query && "?"}${query}`;
}
