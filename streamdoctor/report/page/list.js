// The list of streams, and its filter.

const SHOWN_STREAMS = 500;
// So many characters at the end of a name stay in sight, since names often differ only there.
const KEPT_END = 14;
const VERDICT_WORDS = { "is:fail": "error", "is:warn": "warning", "is:unchecked": "unknown", "is:ok": "ok" };
const HAS_CALLS = "has:calls";

const filterWords = () => byId("filter").value.toLowerCase().split(" ").filter(Boolean);

// A stream must have one of the verdicts that are named, and every other word.
function isMatch(listed, words) {
  const isVerdict = (word) => Object.hasOwn(VERDICT_WORDS, word);
  const verdicts = words.filter(isVerdict).map((word) => VERDICT_WORDS[word]);
  if (verdicts.length && !verdicts.includes(listed.verdict)) return false;
  const { name, fault, dialect, outcome, verdict, rules, calls } = listed;
  const text = [name, fault, dialect, outcome, verdict, VERDICTS[verdict], rules, calls, calls.length ? HAS_CALLS : ""];
  const joined = text.join(" ").toLowerCase();
  return words.every((word) => isVerdict(word) || joined.includes(word));
}

// Each button puts its word into the filter, or takes it out.
function mountFilterButtons(streams, onChange) {
  const buttons = [...Object.keys(VERDICT_WORDS), HAS_CALLS].map((word) => {
    const count = streams.filter((listed) => isMatch(listed, [word])).length;
    const toggle = () => {
      const words = new Set(filterWords());
      if (!words.delete(word)) words.add(word);
      byId("filter").value = [...words].join(" ");
      onChange();
    };
    const label = word === HAS_CALLS ? "with tool calls" : word.slice("is:".length);
    const made = button(`button.${VERDICT_WORDS[word] ?? "info"}`, toggle, `${number(count)} ${label}`);
    return count > 0 && Object.assign(made, { value: word });
  });
  fill(byId("filter-buttons"), buttons);
}

function showList({ streams, problems, check }, matches, current, open) {
  const shown = around(matches, matches.indexOf(current), SHOWN_STREAMS);
  const some = shown.length < streams.length ? `${number(shown.length)} of ` : "";
  byId("tally").textContent = some + plural(streams.length, check ? "scenario" : "stream");
  for (const each of byId("filter-buttons").children) each.setAttribute("aria-pressed", filterWords().includes(each.value));
  const list = byId("stream-list");
  const hadFocus = list.contains(document.activeElement);
  const rows = shown.map((index) => streamRow(streams[index], index === current, () => open(index)));
  fill(list, rows.map((row) => element("li", row)), problems.map((problem) => element("li.bad", problem)));
  // Tab stops at one row, and the arrow keys move on from there.
  const stop = rows[shown.indexOf(current)] ?? rows[0];
  if (!stop) return;
  stop.tabIndex = 0;
  stop.scrollIntoView({ block: "nearest" });
  if (hadFocus) stop.focus();
}

function streamRow({ name, fault, verdict, rules, calls, scenario }, isCurrent, open) {
  const [, folder, file] = name.match(/^(.*\/)?(.*)$/);
  const letters = [...(scenario ? fault : file)];
  const title = element(
    "span.kept-end",
    !scenario && fault && element("b", `${fault} `),
    element("span", letters.slice(0, -KEPT_END).join("")),
    element("span", letters.slice(-KEPT_END).join("")),
  );
  const called = calls.length && `${plural(calls.length, "call")}: ${[...new Set(calls)].join(", ")}`;
  const details = [!scenario && folder, rules.join(", "), called].filter(Boolean);
  const text = element("span.two-lines", title, details.map((detail) => element("span.quiet", detail)));
  const row = button("button.row", open, verdictBadge(verdict), text);
  row.title = scenario ? fault : name;
  row.tabIndex = -1;
  row.setAttribute("aria-current", isCurrent);
  return row;
}
