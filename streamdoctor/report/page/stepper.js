// The current event: its number and type, its raw data, and its place among the others.

const SHOWN_RUNS = 15;
const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|\{\}|\[\]|[{}[\],:]|[^\s"{}[\],:]+/g;
const DEEPEST_INDENT = 40;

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
    const time = stream.clock && element("span.quiet", ` at ${seconds(stream.clock.events[event - 1])}`);
    byId("event").value = event;
    fill(byId("position"), element("code", stream.types[index]?.name), time);
    const hadFocus = list.contains(document.activeElement);
    fill(list, around(stream.types, index, SHOWN_RUNS).map((run) => runRow(run, event, goTo)));
    if (hadFocus) list.querySelector("[aria-current=true]").focus({ preventScroll: true });
    if (!byId("raw").hidden) byId("raw").textContent = rawText(stream.raw[event - 1]);
  };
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
