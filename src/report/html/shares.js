// Draws the bar that shows each group's share of the jobs, and the legend of its colours.
const MOST_PARTS_OF_A_TONE = 40;

function byTone(groups) {
  const tones = [...new Set(groups.map((group) => group.tone))];
  return tones.map((tone) => [tone, groups.filter((group) => group.tone === tone)]);
}

// The smallest groups of a tone share one part, so that all jobs count.
function shareBar(groups, choose) {
  const part = (members) => {
    const [first] = members;
    const made = element("span", first.tone);
    made.title = members.length === 1 ? first.title : counted(members.length, "more bug");
    made.style.flexGrow = jobsIn(members);
    made.onclick = () => choose(first);
    return made;
  };
  const partsOf = ([, members]) => {
    const largest = members.slice(0, MOST_PARTS_OF_A_TONE).map((group) => [group]);
    return [...largest, members.slice(MOST_PARTS_OF_A_TONE)].filter((some) => some.length);
  };
  return byTone(groups).flatMap(partsOf).map(part);
}

function legend(groups) {
  return byTone(groups).map(([tone, members]) =>
    element("span", tone, `${jobsIn(members)} ${tone}`),
  );
}
