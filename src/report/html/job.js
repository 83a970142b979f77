// Builds the view of one job: its verdict, its evidence and its stacks.
const FIRST_STACKS = 30;
const FIRST_THREADS = 8;

function row(className, ...cells) {
  return element("div", `row ${className}`, cells.map((cell) => element("span", "", cell)));
}

function excerptView({ source, lines }) {
  const lineView = ({ number, text, cited }, at) => {
    const followsGap = at > 0 && number > lines[at - 1].number + 1;
    return row(`${cited ? "cited" : ""} ${followsGap ? "gap" : ""}`, number, text);
  };
  return element("div", "sheet", element("div", "source", source), lines.map(lineView));
}

function stackView({ threads, rows }) {
  const threadView = (text) => element("div", "thread", text);
  const frameView = ({ number, name, place, kind }) =>
    row(kind, number !== null && `#${number}`, name, place);
  const heading = paged(element("div", "source"), threads, FIRST_THREADS, threadView);
  return element("div", "sheet", heading, rows.map(frameView));
}

// `width` is the room for the call tree, in pixels.
function jobView(job, width) {
  const withRole = (role) =>
    list("ul", job.others.filter((other) => other.role === role).map((other) => other.text));
  const tree = job.tree.length > 0 && element("div", "picture", drawTree(job.tree, width));
  const stacks = paged(element("div"), job.stacks, FIRST_STACKS, stackView);
  return element(
    "div",
    "",
    element("p", "", element("b", "", job.place), " ", prose(job.explanation)),
    section("What to do", list("ol", job.advice)),
    section("Merged call tree", tree),
    section(job.heading, job.excerpts.map(excerptView)),
    section("Stacks", job.stacks.length > 0 && stacks),
    section("Also found", withRole("cause")),
    section("Followed from it", withRole("consequence")),
    section("Notes", withRole("note")),
    section("Warnings", list("ul", job.warnings)),
  );
}
