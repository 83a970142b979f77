// Draws the merged call tree from left to right. Each unbranched run of calls is one box, and an
// edge is as thick as its share of the processes. Lengths are in pixels.
const CHARACTER = 7.3;
const LINE = 17;
const PADDING = 9;
const BETWEEN_COLUMNS = 44;
const BETWEEN_BOXES = 10;
const MOST_CALLS = 5;
// Labels are cut until the tree fits, but to no fewer characters than this.
const SHORTEST_LABEL = 20;
const LONGEST_LABEL = 70;

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function sum(numbers) {
  return numbers.reduce((total, number) => total + number, 0);
}

// The nodes come in drawing order: each is followed by its callees. Gives all boxes in that order.
function boxesOf(nodes) {
  const boxes = [];
  const open = [];
  for (const node of nodes) {
    while (open.length && open.at(-1).depth >= node.depth) open.pop();
    const caller = open.at(-1)?.box;
    let box = caller;
    if (caller?.count !== node.count) {
      box = { ...node, caller, calls: [], children: [], column: caller ? caller.column + 1 : 0 };
      caller?.children.push(box);
      boxes.push(box);
    }
    box.calls.push(node);
    open.push({ depth: node.depth, box });
  }
  return boxes;
}

// A box's calls as pairs of name and place. A long name loses its place first, and then its start.
function labelsOf({ calls }, longest) {
  const label = ({ name, place }) => {
    if (name.length + place.length < longest) return [name, place];
    return [name.length > longest ? `…${name.slice(1 - longest)}` : name, ""];
  };
  const labels = calls.map(label);
  if (labels.length <= MOST_CALLS) return labels;
  return [...labels.slice(0, MOST_CALLS - 2), ["…", ""], labels.at(-1)];
}

// Gives each box its labels, its height and the band that it shares with its callees, and returns
// the width of each column.
function measure(boxes, longest) {
  const widths = [];
  for (const box of [...boxes].reverse()) {
    box.labels = labelsOf(box, longest);
    box.height = (box.labels.length + 1) * LINE + 1.5 * PADDING;
    box.band = Math.max(box.height + BETWEEN_BOXES, sum(box.children.map((child) => child.band)));
    const lengths = box.labels.map((label) => label.join(" ").length);
    const width = Math.max(box.members.length, ...lengths) * CHARACTER + 2 * PADDING;
    widths[box.column] = Math.max(widths[box.column] ?? 0, width);
  }
  return widths;
}

function leftOf(column, widths) {
  return 1 + sum(widths.slice(0, column)) + column * BETWEEN_COLUMNS;
}

function leadsToFault(box) {
  return box.fault || box.children.some(leadsToFault);
}

// The way to the ranks at fault runs along the top.
function layOut(siblings, top, widths) {
  for (const box of [...siblings].sort((a, b) => leadsToFault(b) - leadsToFault(a))) {
    box.x = leftOf(box.column, widths);
    box.width = widths[box.column];
    box.middle = top + box.height / 2 + 1;
    layOut(box.children, top, widths);
    top += box.band;
  }
}

function drawEdge({ caller, x, middle, count }, total) {
  const bend = x - BETWEEN_COLUMNS / 2;
  const start = `${caller.x + caller.width} ${caller.middle}`;
  const d = `M${start} C${bend} ${caller.middle} ${bend} ${middle} ${x} ${middle}`;
  return shape("path", { d, "stroke-width": 1.5 + (9 * count) / total });
}

function drawBox(box, total) {
  const { x, width, height } = box;
  const y = box.middle - height / 2;
  const inRow = (at) => ({ x: x + PADDING, y: y + (at + 1) * LINE + 2 });
  const drawLabel = ([name, place], at) =>
    shape("text", inRow(at + 1), name, shape("tspan", { class: "place" }, ` ${place}`));
  return shape(
    "g",
    { class: box.fault && box.count < total ? "fault" : "" },
    shape("title", {}, box.calls.map(({ name, place }) => `${name} ${place}`).join("\n")),
    shape("rect", { x, y, width, height, rx: 7 }),
    shape("text", { ...inRow(0), class: "members" }, box.members),
    ...box.labels.map(drawLabel),
    box.caller ? drawEdge(box, total) : "",
  );
}

function drawTree(nodes, room) {
  const boxes = boxesOf(nodes);
  const roots = boxes.filter((box) => !box.caller);
  const widthOf = (widths) => leftOf(widths.length, widths) - BETWEEN_COLUMNS + 1;
  let longest = LONGEST_LABEL;
  while (longest > SHORTEST_LABEL && widthOf(measure(boxes, longest)) > room) longest -= 1;
  const widths = measure(boxes, longest);
  layOut(roots, 0, widths);
  const total = sum(roots.map((box) => box.count));
  const size = { width: widthOf(widths), height: sum(roots.map((box) => box.band)) };
  const attributes = { role: "img", "aria-label": "The merged call tree", ...size };
  return shape("svg", attributes, ...boxes.map((box) => drawBox(box, total)));
}

// A tree that is still too wide opens where the ranks at fault are.
function revealFault(picture) {
  const fault = picture?.querySelector(".fault rect");
  if (!fault) return;
  const rightOf = (part) => part.getBoundingClientRect().right;
  picture.scrollLeft += rightOf(fault) - rightOf(picture) + 1;
}
