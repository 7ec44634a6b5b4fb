// A check: its overview, and for one scenario what was sent beside what came back.

const VERDICT_GROUPS = { error: "failed", warning: "warned", unknown: "not all checked", ok: "ok" };
const SHOWN_SCENARIOS = 8;

function overviewHeading({ check, streams }) {
  const scenarios = streams.filter((listed) => listed.scenario);
  const counts = Object.entries(VERDICT_GROUPS).flatMap(([verdict, word]) => {
    const count = scenarios.filter((listed) => listed.verdict === verdict).length;
    return count ? `${number(count)} ${word}` : [];
  });
  const dialects = [...new Set(scenarios.map((listed) => listed.dialect).filter(Boolean))].join(" and ");
  return [
    element("h1", verdictBadge(check.verdict), element("span", check.headline)),
    check.title && element("code", legible(check.title)),
    element("p.quiet", `${plural(scenarios.length, "scenario")} of ${dialects || "no dialect"}: ${counts.join(", ")}`),
    element("p.quiet", `Written ${check.written}`),
    !check.title && element("p.quiet", "Only scenarios with a finding are saved. check --report html=FILE shows them all."),
  ];
}

function causesPanel({ check, streams }, open) {
  const link = (name) => {
    const index = streams.findIndex((listed) => listed.scenario && listed.fault === name);
    return button("button.link", () => open(index), name);
  };
  const card = ({ finding, scenarios }) => {
    const made = findingCard(finding, null);
    const links = element("p.scenario-links", element("span.quiet", "shown by"), scenarios.slice(0, SHOWN_SCENARIOS).map(link));
    const rest = scenarios.slice(SHOWN_SCENARIOS).map(link);
    const showRest = ({ target }) => {
      target.replaceWith(...rest);
      rest[0].focus();
    };
    if (rest.length) links.append(button("button.link.plain", showRest, `and ${number(rest.length)} more`));
    made.append(links);
    return made;
  };
  return check.sections.flatMap(({ title, causes }) => [element("h2", legible(title)), ...causes.map(card)]);
}

function scenariosPanel(streams, indexes, open) {
  const row = (index) => {
    const { fault, verdict, rules, scenario } = streams[index];
    const name = element("span.names", element("b", fault), element(`span.rules.${verdict}`, rules.join(", ")));
    const sender = scenario.sent_by && element("span.quiet", ` Sent by ${scenario.sent_by}.`);
    const made = button("button.row", () => open(index), verdictBadge(verdict), name, element("span", withCode(scenario.sentence), sender));
    made.dataset.index = index;
    return made;
  };
  const groups = Object.entries(VERDICT_GROUPS).flatMap(([verdict, word]) => {
    const own = indexes.filter((index) => streams[index].scenario && streams[index].verdict === verdict);
    return own.length ? [element("h2", `${plural(own.length, "scenario")}: ${word}`), element("div.card", own.map(row))] : [];
  });
  return groups.length ? groups : [element("p.quiet", "No scenario matches the filter.")];
}

function scenarioHeading({ fault, scenario }, verdict) {
  return [
    element("h1", verdictBadge(verdict), element("span", fault)),
    element("p", withCode(scenario.sentence), scenario.sent_by && element("span.quiet", ` Sent by ${scenario.sent_by}.`)),
    !scenario.is_official && element("p.quiet", "The provider itself does not send this to these requests, so it gives only warnings."),
  ];
}

// A scenario lists what was not checked in a place of its own.
function findingsWithCards({ scenario, findings }) {
  return findings.filter((finding) => !scenario || finding.rule !== "not-checked");
}

function scenarioPanel(stream) {
  const { scenario, program } = stream;
  const card = (finding) => {
    const made = findingCard({ ...finding, rerun: null, counted: true }, null);
    if (finding.accepted) made.append(element("p.quiet", "Accepted, so it does not fail the check."));
    return made;
  };
  return [
    ...findingsWithCards(stream).map(card),
    scenario.screenshot && screenshotCard(scenario.screenshot),
    ...scenario.turns.map((turn) => turnTable(turn, scenario.turn_count)),
    ...consumersPanel(stream.consumers),
    program.not_checked.length && [element("h2", "Not checked"), element("div.card.note.not-checked", program.not_checked.map((why) => element("p", withCode(why))))],
    scenario.rerun && [element("h2", "Run it again"), element("pre.card.note.rerun", legible(scenario.rerun))],
    element("h2", "The stream that had this shape"),
  ].flat();
}

function screenshotCard(jpeg) {
  const picture = { src: `data:image/jpeg;base64,${jpeg}`, alt: "The page as this scenario left it" };
  return element("div.card.screenshot", Object.assign(element("img"), picture));
}

function turnTable({ number: turn, witness, rows }, count) {
  const cell = (runs, tag) => {
    if (!runs) return element("td");
    if (!runs.length) return element("td.quiet", "(nothing)");
    return element("td", element("pre", runs.map(([text, isMarked]) => (isMarked ? element(tag, legible(text).replaceAll("\n", "⏎\n")) : legible(text)))));
  };
  const row = ({ label, sent, got, is_wrong: isWrong }) =>
    element(isWrong ? "tr.wrong" : "tr", element("th", label, isWrong && element("div.bad", "wrong")), cell(sent, "del"), cell(got, "ins"));
  const head = element("tr", element("th", count > 1 && `${turn} of ${count}`), element("th", "Sent"), element("th", `Came back, in ${witness}`));
  return element("div.card", element("table.turn", element("thead", head), element("tbody", rows.map(row))));
}
