// Draws the merged call tree from left to right. Each unbranched run of calls is one box, and an
// edge is as thick as its share of the processes.
const CHARACTER = 7.3, LINE = 17, PADDING = 9, ACROSS = 44, BETWEEN = 10;
const MOST_CALLS = 5, LONGEST_LABEL = 46;

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

// The nodes come in drawing order: each is followed by its callees.
function boxesOf(nodes) {
  const root = { children: [], column: -1 };
  const open = [];
  for (const [depth, name, place, count, members, isAtFault] of nodes) {
    while (open.length && open.at(-1).depth >= depth) open.pop();
    const caller = open.at(-1)?.box ?? root;
    let box = caller;
    if (caller.count !== count) {
      box = { count, members, isAtFault, calls: [], children: [], column: caller.column + 1 };
      caller.children.push(box);
    }
    box.calls.push([name.length > LONGEST_LABEL ? name.slice(0, LONGEST_LABEL) + "…" : name, place]);
    open.push({ depth, box });
  }
  return root.children;
}

function drawTree(nodes) {
  const roots = boxesOf(nodes);
  const total = roots.reduce((sum, box) => sum + box.count, 0);
  const widths = [];
  const measure = (box) => {
    if (box.calls.length > MOST_CALLS) box.calls.splice(MOST_CALLS - 2, box.calls.length - MOST_CALLS + 1, ["…", ""]);
    const longest = Math.max(box.members.length, ...box.calls.map((call) => call.join(" ").length));
    widths[box.column] = Math.max(widths[box.column] ?? 0, longest * CHARACTER + 2 * PADDING);
    box.height = (box.calls.length + 1) * LINE + 1.5 * PADDING;
    box.children.forEach(measure);
    box.band = Math.max(box.height + BETWEEN, box.children.reduce((sum, child) => sum + child.band, 0));
  };
  roots.forEach(measure);
  const left = (column) => widths.slice(0, column).reduce((sum, width) => sum + width + ACROSS, 1);
  const picture = shape("svg", {
    role: "img",
    "aria-label": "The merged call tree",
    width: left(widths.length) - ACROSS + 1,
    height: roots.reduce((sum, box) => sum + box.band, 0),
  });
  const draw = (boxes, top, from) => {
    for (const box of boxes) {
      const x = left(box.column), middle = top + box.band / 2, y = middle - box.height / 2;
      const at = (row) => ({ x: x + PADDING, y: y + (row + 1) * LINE + 2 });
      const group = shape("g", { class: box.isAtFault && box.count < total ? "fault" : "" },
        shape("rect", { x, y, width: widths[box.column], height: box.height, rx: 7 }),
        shape("text", { ...at(0), class: "members" }, box.members),
        ...box.calls.map(([name, place], row) =>
          shape("text", at(row + 1), name, shape("tspan", { class: "place" }, " " + place))));
      if (from) {
        const bend = x - ACROSS / 2;
        const d = `M${from.x} ${from.y} C${bend} ${from.y} ${bend} ${middle} ${x} ${middle}`;
        group.append(shape("path", { d, "stroke-width": 1.5 + 9 * box.count / total }));
      }
      picture.append(group);
      draw(box.children, top, { x: x + widths[box.column], y: middle });
      top += box.band;
    }
  };
  draw(roots, 0, null);
  return picture;
}
