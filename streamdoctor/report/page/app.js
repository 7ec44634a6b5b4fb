// Which stream and event are shown, and the keys, buttons and address that change that.

const BIG_STEP = 100;
const ADDRESS_DELAY_MS = 200;

const dataOf = (id) => JSON.parse(byId(id).textContent);
const listing = dataOf("listing");
// The index of a check's overview, which is no stream.
const OVERVIEW = -1;
const rank = (index) => (listing.check ? Object.keys(VERDICT_GROUPS).indexOf(listing.streams[index].verdict) : 0);
const order = [...listing.streams.keys()].sort((one, other) => rank(one) - rank(other));
const state = { index: null, stream: null, event: 0, byTime: true, matches: [] };
const views = {};
let addressTimer;

// A new view, from which Back returns to this one. Steps and filters only amend the address.
function visit(index) {
  if (index === state.index) return;
  writeAddress();
  history.pushState(null, "");
  showView(index);
  writeAddress();
}

function showView(index, event) {
  const left = state.index;
  if (left === OVERVIEW) Object.assign(state, { scrolled: scrollY, opener: document.activeElement });
  const hadFocus = document.querySelector("main").contains(document.activeElement);
  byId("overview").hidden = index !== OVERVIEW;
  byId("stream").hidden = index === OVERVIEW;
  byId("show-overview").setAttribute("aria-current", index === OVERVIEW);
  if (index === OVERVIEW) openOverview();
  else openStream(index, event);
  if (index === OVERVIEW) scrollTo(0, state.scrolled ?? 0);
  else if (index !== left) scrollTo(0, 0);
  const focused = document.activeElement;
  const hasLostFocus = hadFocus && (focused === document.body || !focused.checkVisibility());
  if (hasLostFocus || (hadFocus && index === OVERVIEW)) focusOnArrival().focus({ preventScroll: true });
}

// On the overview it is the link that led away. A scenario's row is made anew each time.
function focusOnArrival() {
  const overview = byId("overview");
  if (overview.hidden) return byId("heading");
  if (overview.contains(state.opener ?? null)) return state.opener;
  return overview.querySelector(`[data-index="${state.opener?.dataset.index}"]`) ?? byId("heading");
}

function openOverview() {
  Object.assign(state, { index: OVERVIEW, stream: null });
  document.title = `${listing.check.headline} · streamdoctor check`;
  fill(byId("heading"), overviewHeading(listing));
  listStreams();
}

function openStream(index, event = Infinity) {
  const stream = dataOf(`stream-${index}`);
  Object.assign(state, { index, stream });
  document.title = `${stream.scenario ? stream.fault : stream.name} · streamdoctor`;
  mountPanels(stream, listing.streams[index].verdict, goTo);
  views.timeline = mountTimeline(stream, { byTime: state.byTime, goTo, switchAxis });
  byId("stream").classList.toggle("of-scenario", Boolean(stream.scenario));
  fill(byId("scenario"), stream.scenario && scenarioPanel(stream));
  if (stream.scenario) fill(byId("heading"), scenarioHeading(stream, listing.streams[index].verdict));
  views.stepper = mountStepper(stream, goTo);
  views.parts = mountParts(stream, goTo);
  listStreams();
  goTo(event);
}

function goTo(event) {
  state.event = Math.min(Math.max(Math.round(event), 1), state.stream.count);
  Object.values(views).forEach((show) => show(state.event));
  writeAddressSoon();
}

// Browsers limit how often the address may change.
function writeAddressSoon() {
  clearTimeout(addressTimer);
  addressTimer = setTimeout(writeAddress, ADDRESS_DELAY_MS);
}

function writeAddress() {
  clearTimeout(addressTimer);
  const place = new URLSearchParams(state.stream ? { stream: state.index, event: state.event } : {});
  if (byId("filter").value) place.set("filter", byId("filter").value);
  history.replaceState(null, "", `#${place}`);
}

function followAddress() {
  clearTimeout(addressTimer);
  const given = new URLSearchParams(location.hash.slice(1));
  byId("filter").value = given.get("filter") ?? "";
  let index = Number.parseInt(given.get("stream"));
  if (!(index in listing.streams)) index = listing.check ? OVERVIEW : worstStream();
  showView(index, Number.parseInt(given.get("event")) || Infinity);
}

function worstStream() {
  const firsts = ["error", "warning"].map((v) => listing.streams.findIndex((s) => s.verdict === v));
  return firsts.find((index) => index >= 0) ?? 0;
}

function switchAxis() {
  state.byTime = !state.byTime;
  views.timeline = mountTimeline(state.stream, { byTime: state.byTime, goTo, switchAxis });
  views.timeline(state.event);
}

function listStreams() {
  const words = filterWords();
  state.matches = order.filter((index) => isMatch(listing.streams[index], words));
  showList(listing, state.matches, state.index, visit);
  if (state.index === OVERVIEW) fill(byId("scenarios"), scenariosPanel(listing.streams, state.matches, visit));
}

function onFilter() {
  listStreams();
  writeAddressSoon();
}

function clearFilter() {
  if (!byId("filter").value) return;
  byId("filter").value = "";
  onFilter();
}

// From a stream that the filter hides, either way leads to the first that it shows.
function stepStream(step) {
  const at = state.matches.indexOf(state.index);
  const index = state.matches[at < 0 ? 0 : at + step];
  if (index === undefined) return;
  if (state.index === OVERVIEW) visit(index);
  else showView(index);
}

function toggleRaw() {
  byId("raw").hidden = !byId("raw").hidden;
  byId("show-raw").setAttribute("aria-expanded", !byId("raw").hidden);
  views.stepper(state.event);
  byId("raw").scrollIntoView({ block: "nearest" });
}

// Each has its key, and the id of its button if it has one.
const STREAM_ACTIONS = [
  ["ArrowLeft", "previous", (input) => stepTo(state.event - (input.shiftKey ? BIG_STEP : 1), goTo)],
  ["ArrowRight", "next", (input) => stepTo(state.event + (input.shiftKey ? BIG_STEP : 1), goTo)],
  ["Home", "first", () => stepTo(1, goTo)],
  ["End", "last", () => stepTo(Infinity, goTo)],
  ["d", "parting", () => goToNextOf(differenceTargets(state.stream), state.event, goTo)],
  ["n", null, () => goToNextOf(findingTargets(state.stream), state.event, goTo)],
  ["r", "show-raw", toggleRaw],
  ["x", null, switchAxis],
  ["g", null, () => byId("event").select()],
];
const PAGE_ACTIONS = [
  ["t", "theme", toggleTheme],
  ["?", "show-keys", () => byId("keys").showModal()],
  ["o", "show-overview", () => listing.check && visit(OVERVIEW)],
  ["Escape", null, clearFilter],
  ["/", null, () => byId("filter").select()],
  ["j", null, () => stepStream(1)],
  ["k", null, () => stepStream(-1)],
];

const LIST_ACTIONS = [
  ["ArrowDown", null, () => stepStream(1)],
  ["ArrowUp", null, () => stepStream(-1)],
];

function onKey(input) {
  if (input.ctrlKey || input.metaKey || input.altKey || byId("keys").open) return;
  if (input.target instanceof HTMLInputElement) {
    if (input.key === "Enter" || input.key === "Escape") leaveField(input);
    return;
  }
  const isInList = byId("stream-list").contains(input.target);
  const actions = PAGE_ACTIONS.concat(state.stream ? STREAM_ACTIONS : [], isInList ? LIST_ACTIONS : []);
  const [, , act] = actions.find(([key]) => key === input.key) ?? [];
  if (act) {
    input.preventDefault();
    act(input);
  }
}

// The focus goes to what the field was for, so that the keys work again.
function leaveField(input) {
  input.preventDefault();
  if (input.target !== byId("filter")) {
    byId("next").focus();
    return;
  }
  if (input.key === "Escape") clearFilter();
  else if (state.matches.length && !state.matches.includes(state.index)) visit(state.matches[0]);
  byId("stream-list").querySelector("[tabindex='0']")?.focus();
}

for (const [, id, act] of [...STREAM_ACTIONS, ...PAGE_ACTIONS]) if (id) byId(id).onclick = act;
byId("event").onchange = () => stepTo(byId("event").valueAsNumber || state.event, goTo);
byId("filter").oninput = onFilter;
byId("keys").onclick = () => byId("keys").close();
byId("show-overview").hidden = !listing.check;
byId("streams").hidden = !listing.check && listing.streams.length + listing.problems.length === 1;
addEventListener("keydown", onKey);
addEventListener("popstate", followAddress);
history.scrollRestoration = "manual";
restoreTheme();
mountFilterButtons(listing.streams, onFilter);
if (listing.check) fill(byId("causes"), causesPanel(listing, visit));
followAddress();
