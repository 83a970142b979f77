// Shows the place that the address names, and turns clicks and keys into new addresses.
const FIRST_GROUPS = 100;
const FIRST_JOBS = 5;
// PageUp and PageDown move by this share of the view.
const PAGE_STEP = 0.9;

const data = JSON.parse(byId("data").textContent);
const detail = byId("detail");
// The groups that pass the filter, the chosen one, and the filter.
let shown = { groups: [], group: null, filter: null };

function go(change, { replaces = false } = {}) {
  const address = addressOf({ key: shown.group?.key ?? "", filter: shown.filter, ...change });
  if (replaces) history.replaceState(null, "", address);
  else if (address !== location.hash) history.pushState(null, "", address);
  show();
}

function choose(group) {
  go({ key: group.key });
}

function show() {
  const { key, job, filter } = placeInAddress();
  const isNewFilter = filter !== shown.filter;
  const groups = isNewFilter ? filtered(data.groups, filter) : shown.groups;
  shown = { groups, group: groups.find((group) => group.key === key) ?? groups[0], filter };
  if (isNewFilter) showShares();
  if (isNewFilter || !chosenButton()) showList();
  markChosen();
  showDetail(job);
}

function showShares() {
  const [matching, all] = [jobsIn(shown.groups), counted(jobsIn(data.groups), "job")];
  byId("filter").value = shown.filter;
  byId("matches").textContent = shown.filter ? `${matching} of ${all}` : "";
  byId("shares").replaceChildren(...shareBar(shown.groups, choose));
  byId("legend").replaceChildren(...legend(shown.groups));
}

function badge(group) {
  return group.tone === "new" && element("span", "badge new", "new");
}

function groupButton(group) {
  const count = element("span", "count", group.jobs.length);
  const cause = element("small", "", group.cause);
  const about = element("span", "", element("b", "", group.title), badge(group), cause);
  const made = button(`bug ${group.tone}`, () => choose(group), count, about);
  return Object.assign(made, { value: group.key, tabIndex: -1 });
}

function showList() {
  const sick = data.sick.map(({ text, filter }) => button("sick", () => go({ filter }), text));
  const count = shown.groups.indexOf(shown.group) + FIRST_GROUPS;
  const groups = paged(element("div"), shown.groups, count, groupButton);
  const gone = section("Gone since the baseline", list("ul", data.gone));
  const warnings = section("Warnings", list("ul", data.warnings));
  byId("bugs").replaceChildren(element("div", "", sick, groups, gone, warnings));
}

function chosenButton() {
  return [...document.querySelectorAll(".bug")].find((one) => one.value === shown.group?.key);
}

// Only the chosen bug takes a Tab, so the next one leaves the list.
function markChosen() {
  const chosen = chosenButton();
  for (const one of document.querySelectorAll(".bug")) {
    one.ariaCurrent = one === chosen;
    one.tabIndex = one === chosen ? 0 : -1;
  }
  chosen?.scrollIntoView({ block: "nearest" });
}

function jobButtons({ jobs }, chosen) {
  const chooseJob = (job) => {
    go({ job: job.name });
    detail.querySelector(".job[aria-current=true]").focus();
  };
  const jobButton = (job) =>
    Object.assign(button("job", () => chooseJob(job), job.name), { ariaCurrent: job === chosen });
  const at = jobs.indexOf(chosen);
  const pages = Math.ceil((at + 1 - FIRST_JOBS) / PAGE_OF_ITEMS);
  return paged(element("div", "jobs"), jobs, FIRST_JOBS + pages * PAGE_OF_ITEMS, jobButton);
}

function showDetail(name) {
  const { group } = shown;
  if (!group) {
    detail.replaceChildren(element("p", "faint", "No job matches."));
    return;
  }
  const job = group.jobs.find((one) => one.name === name) ?? group.jobs[0];
  const codes = [group.signature, group.key].flatMap((text) => [" · ", element("code", "", text)]);
  const facts = element("div", "faint", job.confidence && [badge(group), job.confidence, ...codes]);
  detail.replaceChildren(element("h2", "", job.title), facts, jobButtons(group, job));
  detail.append(jobView(job, facts.clientWidth));
  detail.scrollTop = 0;
  revealFault(detail.querySelector(".picture"));
}

function step(by) {
  const next = shown.groups[shown.groups.indexOf(shown.group) + by];
  if (next) choose(next);
  chosenButton()?.focus();
}

function turnPage(by) {
  detail.scrollBy(0, by * PAGE_STEP * detail.clientHeight);
}

// In the detail, keys scroll as they always do.
function actionFor({ key, target }) {
  if (detail.contains(target)) return { Escape: () => chosenButton()?.focus() }[key];
  return {
    ArrowDown: () => step(1),
    ArrowUp: () => step(-1),
    PageDown: () => turnPage(1),
    PageUp: () => turnPage(-1),
    Enter: target.matches(".bug") && (() => {
      target.click();
      detail.focus();
    }),
  }[key];
}

function onKey(event) {
  const action = !(event.altKey || event.ctrlKey || event.metaKey) && actionFor(event);
  if (!action) return;
  event.preventDefault();
  action();
}

function start() {
  const isSingle = jobsIn(data.groups) === 1 && !data.gone.length && !data.warnings.length;
  document.body.classList.toggle("single", isSingle);
  byId("headline").textContent = isSingle ? `Job ${data.groups[0].jobs[0].name}` : data.headline;
  byId("rest").textContent = data.rest;
  document.title = `hpcdiag: ${byId("headline").textContent}`;
  document.querySelector("header").hidden = false;
  byId("filter").oninput = ({ target }) => go({ filter: target.value }, { replaces: true });
  addEventListener("hashchange", show);
  addEventListener("keydown", onKey);
  show();
}

start();
