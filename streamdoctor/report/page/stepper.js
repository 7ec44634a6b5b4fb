// The current event: its number and type, its raw data, and its place among the others.

const SHOWN_RUNS = 15;
const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|\{\}|\[\]|[{}[\],:]|[^\s"{}[\],:]+/g;
const DEEPEST_INDENT = 40;

// The difference or finding that was last gone to. Several may share an event.
let lastTarget = null;

// Goes to an event, and scrolls to what it changed. `goTo` alone leaves the window where it is.
function stepTo(event, goTo) {
  goTo(event);
  bringIntoView(byId("parts").querySelector(".active"));
  bringIntoView(byId("raw"));
}

function bringIntoView(node) {
  node?.scrollIntoView({ block: "nearest" });
}

// A target is an event, and the function that finds its card once that event is shown.
function differenceTargets(stream) {
  const inParts = stream.parts.flatMap((part) => {
    const card = () => partCards.get(part)?.node;
    return differencesIn(part).map((event) => ({ event, card, owner: part }));
  });
  const sides = document.querySelectorAll("#sides .card:has(.state.bad), #scenario .wrong");
  return [...inParts, ...Array.from(sides, (node) => ({ event: stream.count, card: () => node, owner: node }))];
}

function findingTargets(stream) {
  const cards = byId(stream.scenario ? "scenario" : "findings").querySelectorAll(".finding");
  return findingsWithCards(stream).map((owner, at) => ({ event: eventOf(owner, stream), card: () => cards[at], owner }));
}

// What was not checked has no card of its own in a scenario.
function targetOf(finding, stream) {
  const own = findingTargets(stream).find((target) => target.owner === finding);
  return own ?? { event: eventOf(finding, stream), card: () => document.querySelector(".not-checked"), owner: finding };
}

// After the last comes the first again.
function goToNextOf(targets, event, goTo) {
  targets.sort((one, other) => one.event - other.event);
  const here = targets.findIndex((each) => each.event === event && each.owner === lastTarget?.owner);
  const next = here >= 0 ? targets[here + 1] : targets.find((each) => each.event > event);
  if (targets.length) goToTarget(next ?? targets[0], goTo);
}

function goToTarget(target, goTo) {
  lastTarget = target;
  stepTo(target.event, goTo);
  target.card()?.classList.add("target");
  bringIntoView(target.card());
}

// Returns the function that shows an event.
function mountStepper(stream, goTo) {
  byId("stepper").hidden = !stream.count;
  byId("event").max = stream.count;
  byId("count").textContent = `of ${number(stream.count)}`;
  byId("parting").hidden = !stream.parts.some((part) => part.parting);
  const list = element("div.card.runs");
  fill(byId("events"), stream.count && [element("h2", "Events"), list]);

  return (event) => {
    const index = countUpTo(stream.types, event, (run) => run.first) - 1;
    const time = stream.clock && element("span.quiet", timeOf(event, stream.clock));
    byId("event").value = event;
    document.querySelector(".target")?.classList.remove("target");
    fill(byId("position"), element("code", stream.types[index]?.name), time);
    const hadFocus = list.contains(document.activeElement);
    fill(list, around(stream.types, index, SHOWN_RUNS).map((run) => runRow(run, event, goTo)));
    if (hadFocus) list.querySelector("[aria-current=true]").focus({ preventScroll: true });
    if (!byId("raw").hidden) byId("raw").textContent = rawText(stream.raw[event - 1]);
  };
}

function timeOf(event, { events: times }) {
  const gap = event > 1 ? ` (+${seconds(times[event - 1] - times[event - 2])})` : "";
  return `at ${instant(times[event - 1])}${gap}`;
}

function runRow({ name, first, last }, event, goTo) {
  const row = button(
    "button.row",
    () => goTo(first),
    element("span.quiet", number(first)),
    element("code", name),
    last > first && element("span.quiet", `×${number(last - first + 1)}`),
  );
  row.setAttribute("aria-current", first <= event && event <= last);
  return row;
}

function rawText(data) {
  if (data === undefined) return "This event is not in the page; `streamdoctor replay --events` lists it.";
  try {
    JSON.parse(data);
  } catch {
    return legible(data);
  }
  return legible(indented(data));
}

// Token by token, since parsing and printing would round large numbers and drop repeated keys.
function indented(json) {
  let depth = 0;
  const newLine = () => `\n${"  ".repeat(Math.min(depth, DEEPEST_INDENT))}`;
  const spaced = json.match(JSON_TOKEN).map((token) => {
    if (token === "{" || token === "[") depth++;
    if (token === "}" || token === "]") depth--;
    if ("{[,".includes(token)) return token + newLine();
    if ("}]".includes(token)) return newLine() + token;
    return token === ":" ? ": " : token;
  });
  return spaced.join("");
}
