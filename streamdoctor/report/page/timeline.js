// The timeline: a chart of the stream, and one of the program that read it, each on its own axis.

const SVG = "http://www.w3.org/2000/svg";
const COLUMNS = 1000;
const PART_LANES = 6;
const PAUSE_LANES = 3;
// In pixels: what the names and the margin take of a chart, and the room for a label's character.
const BESIDE_TRACK = 134;
const CHARACTER = 7;
const ENDINGS = {
  complete: "body ends",
  cut: "body is cut",
  "client-left": "client leaves",
  interrupted: "recorder stops",
  torn: "file ends early",
  stalled: "body never ends",
};

// Returns the function that moves the cursor to an event.
function mountTimeline(stream, { byTime, goTo, switchAxis }) {
  const clock = byTime ? stream.clock : null;
  const axis = clock ? timeAxis(0, clock.end) : eventAxis(stream.count);
  const placeOf = (event) => (clock ? (clock.events[event - 1] ?? 0) : event);
  const at = (event) => axis.share(placeOf(event));
  const cursor = element("div.cursor");
  const surface = element("div.surface", cursor);
  surface.onpointerdown = surface.onpointermove = (pointer) => {
    if (pointer.buttons !== 1) return;
    surface.setPointerCapture(pointer.pointerId);
    const box = surface.getBoundingClientRect();
    const place = axis.value((pointer.clientX - box.left) / box.width);
    goTo(clock ? nearestEvent(clock.events, place) : Math.round(place));
  };
  const switcher = stream.clock && button("button.link", switchAxis, clock ? "by time" : "by event");
  const lanes = [
    axisLane(switcher ?? "by event", axis),
    clock && lane("chunks", ticks(clock.chunks.map(axis.share))),
    ...(clock?.pauses.length ? pauseLanes(stream, axis, goTo) : []),
    lane("events", ticks(Array.from({ length: stream.count }, (_, index) => at(index + 1)))),
    ...partLanes(stream.parts, at),
    ...engineSpans(stream).map((span) => lane("span", span)),
    ...lifecycleLanes(stream, at),
    ...findingLanes(stream, at, goTo),
  ];
  fill(
    byId("timeline"),
    stream.count && element("div.card.chart", lanes, surface),
    stream.program?.moments.length && programChart(stream.program),
  );
  return (event) => placed(cursor, at(event));
}

function nearestEvent(times, time) {
  const before = countUpTo(times, time);
  return times[before] - time < time - times[before - 1] ? before + 1 : before;
}

function timeAxis(start, end) {
  return linearAxis(start, Math.max(end, start + 1e-6), 0, seconds);
}

function eventAxis(count) {
  return linearAxis(1, Math.max(count, 2), 1, number);
}

function linearAxis(start, end, smallestStep, word) {
  const rough = Math.max((end - start) / 6, smallestStep);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find((factor) => factor * power >= rough) * power;
  const first = Math.ceil(start / step);
  const length = Math.floor(end / step) - first + 1;
  return {
    share: (value) => Math.min(1, Math.max(0, (value - start) / (end - start))),
    value: (share) => start + share * (end - start),
    marks: Array.from({ length }, (_, index) => (first + index) * step),
    word,
  };
}

function placed(node, start, end) {
  node.style.left = `${start * 100}%`;
  if (end !== undefined) node.style.width = `${(end - start) * 100}%`;
  return node;
}

function lane(name, ...marks) {
  return element("div.lane", titled(element("div.name", name)), element("div.track", ...marks));
}

// What is too long for its place is cut short, and whole under the pointer.
function titled(node) {
  return Object.assign(node, { title: node.textContent });
}

function axisLane(name, axis) {
  const marks = axis.marks.map((v) => placed(element("span.scale", axis.word(v)), axis.share(v)));
  return lane(name, marks);
}

// One path however many there are, with at most one stroke to a column.
function ticks(shares, kind = "plain") {
  const columns = new Set(shares.map((share) => Math.round(share * COLUMNS)));
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("viewBox", `0 0 ${COLUMNS} 1`);
  svg.setAttribute("preserveAspectRatio", "none");
  svg.setAttribute("class", `ticks ${kind}`);
  const path = svg.appendChild(document.createElementNS(SVG, "path"));
  path.setAttribute("d", Array.from(columns, (column) => `M${column} 0v1`).join(""));
  return svg;
}

function bar(kind, label, start, end) {
  const node = placed(element(`div.bar.${kind}`), start, end);
  // A short bar cannot hold its label, so that goes on the side with more room.
  if (end - start > 0.4) return [fill(node, label)];
  return [node, start > 1 - end ? beside(label, start, true) : beside(label, end, false)];
}

function beside(label, share, isBefore) {
  const [start, end] = isBefore ? [0, share] : [share, 1];
  return placed(element(`span.label.${isBefore ? "before" : "after"}`, label), start, end);
}

function point(kind, label, share) {
  return [placed(element(`span.point.${kind}`), share), beside(label, share, share > 0.5)];
}

// A figure is centred on its bar, and may be wider than it. Where it would cover the figure of a
// longer pause, it goes a lane lower.
function pauseLanes(stream, axis, goTo) {
  const trackWidth = Math.max(byId("timeline").clientWidth - BESIDE_TRACK, 200);
  const bars = [];
  const rows = [];
  for (const pause of stream.clock.pauses) {
    const [start, end] = [axis.share(pause.start), axis.share(pause.end)];
    const kind = pause.is_stall ? "warning" : "pause";
    bars.push(placed(element(`div.bar.${kind}`), start, end));

    const { length, event, place } = describePause(pause, stream);
    const text = pause.is_stall ? `stall of ${length}` : length;
    const half = ((text.length + 1) * CHARACTER) / trackWidth / 2;
    const middle = Math.min(Math.max((start + end) / 2, half), 1 - half);
    const node = placed(button(`button.link.figure.${kind}`, () => goTo(event), text), middle);
    node.title = `${length} with no content, ${place}`;
    const figure = { node, middle, half };
    const isClear = (other) => Math.abs(other.middle - middle) >= other.half + half;
    const row = rows.find((figures) => figures.every(isClear));
    if (row) row.push(figure);
    else if (rows.length < PAUSE_LANES) rows.push([figure]);
  }
  const [first, ...lower] = rows.map((row) => row.map((figure) => figure.node));
  return [lane("pauses", bars, first), ...lower.map((nodes) => lane("", nodes))];
}

// A pause belongs to the event that it follows, as a stall's finding does. The wait for the first
// content belongs to the event that ends it.
function describePause({ start, end, after }, stream) {
  const length = seconds(end - start);
  if (after) return { length, event: after, place: `after event ${number(after)}` };
  const event = stream.clock.first_content ?? stream.count;
  return { length, event, place: `before event ${number(event)}` };
}

function partLanes(parts, at) {
  const groups = parts.length <= PART_LANES ? parts.map((part) => [part]) : [parts];
  return groups.map(([first, ...others]) => {
    const shares = (eventsOf) => [first, ...others].flatMap(eventsOf).map(at);
    return lane(
      others.length ? plural(parts.length, "part") : first.name || first.field,
      ticks(shares((part) => (part.events.length ? part.events : [part.opened])), "content"),
      ticks(shares(differencesIn), "error"),
    );
  });
}

function engineSpans(stream) {
  const engines = stream.consumers.filter((consumer) => consumer.subject !== "program");
  const differ = new Set(engines.map((engine) => engine.spans[0].status)).size > 1;
  return engines.slice(0, differ ? 2 : 1).map(({ subject, spans: [span] }) => {
    const label = `${span.name}: ${span.status}${differ ? ` in the ${subject} engine` : ""}`;
    return bar(span.status === "error" ? "error" : "span", label, 0, 1);
  });
}

// Marks that would overlap share one.
function lifecycleLanes(stream, at) {
  const ending = { label: ENDINGS[stream.ending], is_failure: stream.ending !== "complete" };
  const marks = stream.marks.map((mark) => ({ ...mark, share: at(mark.event) }));
  const groups = [];
  for (const mark of [...marks.sort((a, b) => a.share - b.share), { ...ending, share: 1 }]) {
    if (mark.share - groups.at(-1)?.[0].share < 0.02) groups.at(-1).push(mark);
    else groups.push([mark]);
  }
  return groups.map((group, index) => {
    const kind = group.some((mark) => mark.is_failure) ? "error" : "plain";
    const label = group.map((mark) => mark.label).join(" · ");
    return lane(index ? "" : "lifecycle", point(kind, label, group[0].share));
  });
}

function findingLanes(stream, at, goTo) {
  return stream.findings.map((finding, index) => {
    const event = eventOf(finding, stream);
    const label = button(`button.link.${finding.severity}`, () => goToTarget(targetOf(finding, stream), goTo), finding.rule);
    return lane(index ? "" : "findings", point(finding.severity, label, at(event)));
  });
}

// A finding with no event of its own is about how the stream ended.
function eventOf(finding, stream) {
  return Math.min(finding.event || stream.count, stream.count);
}

function programChart({ bars, moments, more_moments: more }) {
  const times = [...bars.flatMap((b) => [b.start, b.end ?? b.start]), ...moments.map(([t]) => t)];
  const axis = timeAxis(Math.min(...times), Math.max(...times));
  const barLane = ({ kind, label, start, end, is_leaked: isLeaked }) =>
    lane(kind, bar(isLeaked ? "error" : "span", label, axis.share(start), axis.share(end ?? Infinity)));
  return element(
    "div.card.chart",
    axisLane("program", axis),
    bars.map(barLane),
    moments.map(([time, label]) => lane(instant(time), point("plain", label, axis.share(time)))),
    more && lane("", `and ${number(more)} more`),
  );
}
