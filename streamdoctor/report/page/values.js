// A part's value after some of its pieces. The engine has already said what each merge does with
// each piece; this only follows that.

const [APPENDED, REPLACED, DROPPED] = "ard";

// Returns the function from a number of pieces to the value, and the first piece that is in it.
// The pieces are joined once, so that each value is a slice.
function valuesOf(part, merge) {
  const actions = merge === "marker" ? withoutRepeats(part) : part.prefix;
  const kept = part.pieces.map((piece, at) => (actions[at] === DROPPED ? "" : piece));
  const joined = kept.join("");
  const offsets = [0];
  for (const piece of kept) offsets.push(offsets.at(-1) + piece.length);
  return (taken) => {
    const start = Math.max(0, actions.lastIndexOf(REPLACED, taken - 1));
    return { start, kept, text: joined.slice(offsets[start], offsets[taken]) };
  };
}

// The marker merge's actions. A snapshot that repeats the value, and does not mend the prefix
// merge, is passed over. The value then stays in its deltas, and those that were lost stay marked.
function withoutRepeats(part) {
  let value = "";
  const actions = part.pieces.map((piece, at) => {
    const action = part.marker[at];
    if (action === REPLACED && part.prefix[at] !== REPLACED && piece === value) return DROPPED;
    value = action === REPLACED ? piece : value + piece;
    return action;
  });
  return actions.join("");
}

// The events at which the two merges do different things with a piece.
function differencesIn(part) {
  return part.parting ? part.events.filter((_, at) => part.marker[at] !== part.prefix[at]) : [];
}

// The last `room` characters of a value, in runs that are shown alike:
//   lost   in the marker merge's value, and not in the prefix merge's
//   gap    the place of a piece that the prefix merge dropped
//   extra  a snapshot that the prefix merge appended
function runsOf(part, merge, values, taken, event, room) {
  const runs = [];
  let shown = 0;
  for (let at = taken - 1; at >= values[merge].start && shown < room; at--) {
    const tone = toneOf(part, merge, values, at);
    const isNow = part.events[at] === event;
    const text = values[merge].kept[at].slice(shown - room);
    if (!text && tone !== "gap") continue;
    const later = runs.at(-1);
    if (later?.tone === tone && later.isNow === isNow) later.text = text + later.text;
    else runs.push({ tone, isNow, text });
    shown += text.length;
  }
  return { runs: runs.reverse(), hidden: values[merge].text.length - shown };
}

function toneOf(part, merge, values, at) {
  const isSnapshot = part.marker[at] === REPLACED;
  const action = part.prefix[at];
  if (merge === "marker") {
    return !isSnapshot && (action === DROPPED || at < values.prefix.start) ? "lost" : "plain";
  }
  if (action === DROPPED) return "gap";
  return isSnapshot && action === APPENDED ? "extra" : "plain";
}

// What a merge did with one piece, in words.
function deedOf(part, merge, at) {
  const piece = part.marker[at] === REPLACED ? "snapshot" : "delta";
  const text = part.pieces[at];
  const quoted = legible(JSON.stringify(text.length > 24 ? `${text.slice(0, 23)}…` : text));
  const verb = { [APPENDED]: "appends", [REPLACED]: "is replaced by", [DROPPED]: "drops" };
  return `${verb[part[merge][at]]} the ${piece} ${quoted}`;
}
