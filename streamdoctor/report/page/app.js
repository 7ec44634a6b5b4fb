// Which stream and event are shown, and the keys, buttons and address that change that.

const SHOWN_STREAMS = 500;
const BIG_STEP = 100;
const ADDRESS_DELAY_MS = 200;

const dataOf = (id) => JSON.parse(byId(id).textContent);
const listing = dataOf("listing");
const state = { index: 0, stream: null, event: 0, byTime: true, matches: [] };
const views = {};
let addressTimer;

function openStream(index, event = Infinity) {
  const stream = dataOf(`stream-${index}`);
  Object.assign(state, { index, stream });
  document.title = `${stream.name} · streamdoctor`;
  mountPanels(stream, listing.streams[index].verdict, goTo);
  views.timeline = mountTimeline(stream, { byTime: state.byTime, goTo, switchAxis });
  views.stepper = mountStepper(stream, goTo);
  views.parts = mountParts(stream, goTo);
  listStreams();
  goTo(event);
}

function goTo(event) {
  state.event = Math.min(Math.max(Math.round(event), 1), state.stream.count);
  Object.values(views).forEach((show) => show(state.event));
  // Browsers limit how often the address may change.
  clearTimeout(addressTimer);
  const address = `#stream=${state.index}&event=${state.event}`;
  addressTimer = setTimeout(() => history.replaceState(null, "", address), ADDRESS_DELAY_MS);
}

function followAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const index = Number.parseInt(given.get("stream"));
  const worst = ["error", "warning"].map((v) => listing.streams.findIndex((s) => s.verdict === v));
  const chosen = [index, ...worst, 0].find((each) => each in listing.streams);
  openStream(chosen, Number.parseInt(given.get("event")) || Infinity);
}

function switchAxis() {
  state.byTime = !state.byTime;
  views.timeline = mountTimeline(state.stream, { byTime: state.byTime, goTo, switchAxis });
  views.timeline(state.event);
}

function listStreams() {
  const words = byId("filter").value.toLowerCase().split(" ");
  state.matches = [...listing.streams.keys()].filter((index) => {
    const listed = listing.streams[index];
    const text = [...Object.values(listed), VERDICTS[listed.verdict]].join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  });
  const shown = around(state.matches, state.matches.indexOf(state.index), SHOWN_STREAMS);
  const count = (verdict) => listing.streams.filter((each) => each.verdict === verdict).length;
  const some = shown.length < listing.streams.length ? `${number(shown.length)} of ` : "";
  const all = plural(listing.streams.length, "stream");
  byId("tally").textContent = `${some}${all} · ${count("error")} fail · ${count("warning")} warn`;
  const list = byId("stream-list");
  const hadFocus = list.contains(document.activeElement);
  fill(list, shown.map(streamRow), listing.problems.map((problem) => element("li.bad", problem)));
  const current = list.querySelector("[aria-current=true]");
  current?.scrollIntoView({ block: "nearest" });
  if (hadFocus) current?.focus();
}

function streamRow(index) {
  const { name, fault, verdict, rules } = listing.streams[index];
  const [, folder, file] = name.match(/^(.*\/)?(.*)$/);
  const title = element("span", fault && element("b", `${fault} `), file);
  const details = [folder, rules.join(", ")].filter(Boolean).join(" · ");
  const text = element("span.two-lines", title, element("span.quiet", details));
  const row = button("button.row", () => openStream(index), verdictBadge(verdict), text);
  row.title = name;
  row.tabIndex = index === state.index ? 0 : -1;
  row.setAttribute("aria-current", index === state.index);
  return element("li", row);
}

function stepStream(step) {
  const index = state.matches[Math.max(0, state.matches.indexOf(state.index) + step)];
  if (index !== undefined) openStream(index);
}

function toggleRaw() {
  byId("raw").hidden = !byId("raw").hidden;
  byId("show-raw").setAttribute("aria-expanded", !byId("raw").hidden);
  views.stepper(state.event);
  byId("raw").scrollIntoView({ block: "nearest" });
}

function toggleTheme() {
  const { dataset } = document.documentElement;
  const usual = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  dataset.theme = (dataset.theme ?? usual) === "dark" ? "light" : "dark";
}

// Each has its key, and the id of its button if it has one.
const ACTIONS = [
  ["ArrowLeft", "previous", (input) => stepTo(state.event - (input.shiftKey ? BIG_STEP : 1), goTo)],
  ["ArrowRight", "next", (input) => stepTo(state.event + (input.shiftKey ? BIG_STEP : 1), goTo)],
  ["Home", "first", () => stepTo(1, goTo)],
  ["End", "last", () => stepTo(Infinity, goTo)],
  ["d", "parting", () => goToNextOf(differenceTargets(state.stream), state.event, goTo)],
  ["n", null, () => goToNextOf(findingTargets(state.stream), state.event, goTo)],
  ["r", "show-raw", toggleRaw],
  ["t", "theme", toggleTheme],
  ["?", "show-keys", () => byId("keys").showModal()],
  ["x", null, switchAxis],
  ["g", null, () => byId("event").select()],
  ["/", null, () => byId("filter").select()],
  ["j", null, () => stepStream(1)],
  ["k", null, () => stepStream(-1)],
];

function onKey(input) {
  if (input.ctrlKey || input.metaKey || input.altKey || byId("keys").open) return;
  if (input.target instanceof HTMLInputElement) {
    if (input.key === "Enter" && input.target === byId("filter")) stepStream(0);
    if (input.key === "Enter" || input.key === "Escape") input.target.blur();
    return;
  }
  const [, , act] = ACTIONS.find(([key]) => key === input.key) ?? [];
  if (act) {
    input.preventDefault();
    act(input);
  }
}

for (const [, id, act] of ACTIONS) if (id) byId(id).onclick = act;
byId("event").onchange = () => stepTo(byId("event").valueAsNumber || state.event, goTo);
byId("filter").oninput = listStreams;
byId("keys").onclick = () => byId("keys").close();
byId("streams").hidden = listing.streams.length + listing.problems.length === 1;
addEventListener("keydown", onKey);
addEventListener("hashchange", followAddress);
followAddress();
