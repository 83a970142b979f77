// Makes elements. All that comes from a job goes in as text, never as markup.
const PAGE_OF_ITEMS = 200;
const FIRST_BULLETS = 10;

function byId(id) {
  return document.getElementById(id);
}

// Children may be lists; `false` and `null` are left out.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.flat().filter((child) => child || child === 0));
  return made;
}

function button(className, onclick, ...children) {
  return Object.assign(element("button", className, ...children), { type: "button", onclick });
}

// Rules put commands between backquotes.
function prose(text) {
  const parts = text.split("`");
  if (parts.length % 2 === 0) return [text];
  return parts.map((part, at) => (at % 2 ? element("code", "", part) : part));
}

// Nothing, if there is no content.
function section(heading, ...content) {
  if (!content.flat().some(Boolean)) return null;
  return element("section", "", element("h3", "", heading), ...content);
}

// Appends the first `count` items and a button for more, so that a batch of any size opens at once.
function paged(parent, items, count, build) {
  parent.append(...items.slice(0, count).map(build));
  const rest = items.slice(count);
  const showMore = (event) => {
    event.currentTarget.remove();
    paged(parent, rest, PAGE_OF_ITEMS, build);
  };
  if (rest.length) parent.append(button("more", showMore, `${rest.length} more`));
  return parent;
}

function list(tag, texts) {
  const item = (text) => element("li", "", prose(text));
  return texts.length ? paged(element(tag), texts, FIRST_BULLETS, item) : null;
}

function counted(count, noun) {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}
