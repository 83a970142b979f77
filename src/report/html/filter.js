// Finds the jobs that have all the words of a filter.
const HOST_WORD = "host:";
const searchedTexts = new WeakMap();

function searchedText(job, group) {
  if (!searchedTexts.has(job)) {
    // People write "oom" for out-of-memory.
    const initials = group.cause.split("-").map((word) => word[0]).join("");
    const ofGroup = [group.key, group.tone, group.cause, initials, group.signature];
    const lines = job.excerpts.flatMap(({ lines }) => lines.map((line) => line.text));
    const frames = job.stacks.flatMap(({ rows }) => rows.map((row) => row.name));
    const texts = [job.name, job.title, job.place, job.keys, lines, frames, ofGroup];
    searchedTexts.set(job, texts.flat().join(" ").toLowerCase());
  }
  return searchedTexts.get(job);
}

// `host:cn17` asks for the jobs that failed first on that host. Any other word is sought as text.
function testFor(word, groups) {
  if (word.startsWith(HOST_WORD)) {
    return (job) => HOST_WORD + job.host?.toLowerCase() === word;
  }
  const hasText = (job, group) => searchedText(job, group).includes(word);
  if (!/\d$/.test(word)) return hasText;
  // "node1" is not "node10", unless no job has it and so it is still being typed.
  const hasNumber = (job, group) =>
    searchedText(job, group).split(word).slice(1).some((rest) => !/^\d/.test(rest));
  const isWhole = groups.some((group) => group.jobs.some((job) => hasNumber(job, group)));
  return isWhole ? hasNumber : hasText;
}

// The groups that have such jobs, with only those.
function filtered(groups, filter) {
  const words = filter.toLowerCase().split(/\s+/).filter(Boolean);
  const tests = words.map((word) => testFor(word, groups));
  const narrowed = (group) => {
    const jobs = group.jobs.filter((job) => tests.every((test) => test(job, group)));
    return { ...group, jobs };
  };
  return groups.map(narrowed).filter((group) => group.jobs.length);
}

function jobsIn(groups) {
  return groups.reduce((sum, group) => sum + group.jobs.length, 0);
}
