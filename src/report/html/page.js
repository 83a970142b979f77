// Builds the list of bugs and the view of one job. Only what is on screen is built, so that a
// batch of any size opens at once.
const FIRST_JOBS = 5, FIRST_BUGS = 100, FIRST_NOTES = 10, MOST_SHARES = 60, STEP = 200;
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.flat().filter((child) => child || child === 0));
  return made;
}

function button(className, onclick, ...children) {
  return Object.assign(element("button", className, ...children), { type: "button", onclick });
}

// Rules put commands between backticks.
function prose(text) {
  const parts = text.split("`");
  return parts.length % 2 ? parts.map((part, at) => (at % 2 ? element("code", "", part) : part)) : [text];
}

function section(heading, ...content) {
  return content.flat().some(Boolean) && element("section", "", element("h3", "", heading), ...content);
}

// Appends the first items, and a button for more.
function paged(parent, items, first, build) {
  parent.append(...items.slice(0, first).map(build));
  const rest = items.slice(first);
  if (rest.length) {
    const more = button("more", () => { more.remove(); paged(parent, rest, STEP, build); }, `${rest.length} more`);
    parent.append(more);
  }
  return parent;
}

function bullets(texts) {
  return texts.length > 0 && paged(element("ul"), texts, FIRST_NOTES, (text) => element("li", "", prose(text)));
}

function markCurrent(buttons, isCurrent) {
  for (const one of buttons) one.setAttribute("aria-current", isCurrent(one));
}

const healthy = { fingerprint: "healthy", title: "No failure found", cause: "healthy", signature: "" };
const bugs = new Map([...data.buckets, healthy].map((bug) => [bug.fingerprint, Object.assign(bug, { jobs: [] })]));
for (const job of data.jobs) {
  const bug = bugs.get(job.fingerprint) ?? healthy;
  const { title = "", place = "", hosts = [] } = job.failure ?? {};
  const frames = job.stack.map((row) => row[1]);
  job.words = [job.name, title, place, ...hosts, ...frames, bug.cause, bug.signature, bug.fingerprint, bug.standing]
    .join(" ").toLowerCase();
  bug.jobs.push(job);
}
const tone = (bug) => (bug === healthy ? "healthy" : bug.standing ?? "new");
const badge = (bug) => bug.standing === "new" && element("span", "badge new", "new");
let current = null;

function excerpt({ source, lines }) {
  const rows = lines.map(([number, text, isCited], at) => {
    const gap = at > 0 && number > lines[at - 1][0] + 1 ? " gap" : "";
    return element("div", `row${isCited ? " cited" : ""}${gap}`, element("span", "", number), element("span", "", text));
  });
  return element("div", "sheet", element("div", "source", source), rows);
}

function jobView(job) {
  const { failure } = job;
  const others = (role) => bullets(job.others.filter((one) => one[0] === role)
    .map(([, title, place]) => (place ? `${title} (${place})` : title)));
  const frames = job.stack.map(([number, name, place, kind]) =>
    element("div", `row ${kind}`, [number, name, place].map((cell) => element("span", "", cell))));
  return element("div", "",
    failure ? [
      element("p", "", element("b", "", failure.place), " ", prose(failure.explanation)),
      section("What to do", failure.advice.length > 0
        && element("ol", "", failure.advice.map((step) => element("li", "", prose(step))))),
    ] : element("p", "", `No rule finds a crash, a hang or a kill in ${job.name}.`),
    section("Merged call tree", job.tree.length > 0 && element("div", "picture", drawTree(job.tree))),
    section("Evidence", failure?.excerpts.map(excerpt)),
    section("Stack", frames.length > 0 && element("div", "sheet", frames)),
    section("Also found", others("cause")),
    section("Followed from it", others("consequence")),
    section("Notes", others("note")),
    section("Warnings", bullets(job.warnings)));
}

function showBug(bug) {
  current = bug;
  markCurrent(document.querySelectorAll(".bug"), (one) => one.value === bug?.fingerprint);
  if (!bug) return byId("detail").replaceChildren(element("p", "faint", "No job matches."));
  const [title, facts, view, chips] = [element("h2"), element("div", "faint"), element("div"), element("div", "jobs")];
  const showJob = (job) => {
    markCurrent(chips.querySelectorAll(".job"), (one) => one.textContent === job.name);
    title.textContent = job.failure?.title ?? bug.title;
    facts.replaceChildren(job.failure ? element("span", "", badge(bug), `${job.failure.confidence} · `,
      element("code", "", bug.signature), " · ", element("code", "", bug.fingerprint)) : "");
    view.replaceChildren(jobView(job));
  };
  const example = bug.matching.find((job) => job.name === bug.example) ?? bug.matching[0];
  const jobs = [example, ...bug.matching.filter((job) => job !== example)];
  paged(chips, jobs, FIRST_JOBS, (job) => button("job", () => showJob(job), job.name));
  byId("detail").replaceChildren(title, facts, chips, view);
  byId("detail").scrollTop = 0;
  showJob(example);
}

// The address names the bug, so that a link can lead to it.
function choose(bug) {
  history.replaceState(null, "", "#" + bug.fingerprint);
  showBug(bug);
}

function bugButton(bug) {
  const made = button(`bug ${tone(bug)}`, () => choose(bug), element("span", "count", bug.matching.length),
    element("span", "", element("b", "", bug.title), badge(bug), element("small", "", bug.cause)));
  return Object.assign(made, { value: bug.fingerprint });
}

function share(bug) {
  const made = Object.assign(element("span", tone(bug)), { title: bug.title, onclick: () => choose(bug) });
  made.style.flexGrow = bug.matching.length;
  return made;
}

function applyFilter() {
  const words = byId("filter").value.toLowerCase().split(/\s+/);
  for (const bug of bugs.values()) bug.matching = bug.jobs.filter((job) => words.every((word) => job.words.includes(word)));
  const shown = [...bugs.values()].filter((bug) => bug.matching.length);
  const sick = data.sick.map(([host, text]) => button("sick", () => { byId("filter").value = host; applyFilter(); }, text));
  byId("bugs").replaceChildren(element("div", "", sick, paged(element("div"), shown, FIRST_BUGS, bugButton),
    section("Gone since the baseline", bullets(data.gone)), section("Warnings", bullets(data.warnings))));
  byId("shares").replaceChildren(...shown.filter((bug, at) => at < MOST_SHARES || bug === healthy).map(share));
  showBug(shown.includes(current) ? current : shown[0]);
}

const isSingle = data.jobs.length === 1 && !data.gone.length && !data.warnings.length;
document.body.classList.toggle("single", isSingle);
for (const id of ["bugs", "filter", "shares"]) byId(id).hidden = isSingle;
byId("headline").textContent = isSingle ? `Job ${data.jobs[0].name}` : data.headline;
document.title = `hpcdiag: ${byId("headline").textContent}`;
document.querySelector("header").hidden = false;
byId("filter").oninput = applyFilter;
current = bugs.get(location.hash.slice(1));
applyFilter();
