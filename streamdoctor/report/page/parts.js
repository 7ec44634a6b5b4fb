// The state of each part at one event. Where the merges ever part, they stand side by side.

const SHOWN_PARTS = 30;
const SHOWN_CHARACTERS = 4000;
const EMPTY_OBJECT = /^\s*\{\s*\}\s*$/;

// The cards of the open stream, each made when its part is first shown.
const partCards = new Map();

// Returns the function that shows the parts as they are at an event.
function mountParts(stream, goTo) {
  partCards.clear();
  const cardOf = (part) => {
    if (!partCards.has(part)) partCards.set(part, partCard(part, stream, goTo));
    return partCards.get(part);
  };
  const note = element("p.quiet");
  const section = fill(byId("parts"));
  return (event) => {
    const open = stream.parts.filter((part) => part.opened <= event);
    const active = open.findLastIndex((part) => hasPieceAt(part, event) || part.opened === event);
    const shown = around(open, active < 0 ? open.length : active, SHOWN_PARTS);
    note.textContent = !open.length
      ? `No content ${stream.parts.length ? "yet" : "came"}.`
      : `${shown.length} of ${plural(open.length, "part")}, round this event.`;
    const hasNote = !open.length || shown.length < open.length;
    const wanted = [...shown.map((part) => cardOf(part).node), ...(hasNote ? [note] : [])];
    // Putting a card back would lose its focus and its scroll position.
    const isSame = wanted.every((node, at) => section.children[at] === node);
    if (!isSame || wanted.length !== section.children.length) fill(section, wanted);
    for (const part of shown) {
      cardOf(part).show(event);
      cardOf(part).node.classList.toggle("active", part === open[active]);
    }
    if (active >= 0) reveal(cardOf(open[active]).node, section);
  };
}

// scrollIntoView would move the whole page, and the timeline with it.
function reveal(node, box) {
  const toSeeItsEnd = node.offsetTop + node.offsetHeight - box.clientHeight;
  box.scrollTop = Math.min(node.offsetTop, Math.max(box.scrollTop, toSeeItsEnd));
}

function hasPieceAt(part, event) {
  return part.events[countUpTo(part.events, event) - 1] === event;
}

function partCard(part, stream, goTo) {
  const size = element("span.quiet");
  const switcher = part.code && element("button.link");
  const body = element("div.panes");
  const header = [element("h3", part.field), part.name && element("code", part.name), size, switcher];
  const node = element("article.card.part", element("header", header, mergeState(part, goTo)), body);
  const blank = part.is_call ? noArguments(stream) : "Empty.";
  let showPanes, shownKey, shownEvent;

  function mountPanes(isCode) {
    const form = isCode ? { ...part, pieces: part.code } : part;
    const merges = part.parting ? ["marker", "prefix"] : ["marker"];
    const panes = merges.map((merge) => pane(form, merge, blank));
    const [marker, prefix] = [valuesOf(form, "marker"), valuesOf(form, "prefix")];
    fill(body, panes.map((each) => each.node));
    showPanes = (taken, event) => {
      const values = { marker: marker(taken), prefix: prefix(taken) };
      panes.forEach((each) => each.show(values, taken, event));
    };
    if (!switcher) return;
    switcher.textContent = isCode ? "Show the JSON" : "Show as code";
    switcher.onclick = () => {
      mountPanes(!isCode);
      showPanes(countUpTo(part.events, shownEvent), shownEvent);
    };
  }

  function show(event) {
    const taken = countUpTo(part.events, event);
    const isWithdrawn = part.withdrawn !== null && part.withdrawn <= event;
    const key = [taken, hasPieceAt(part, event), isWithdrawn].join();
    shownEvent = event;
    if (key === shownKey) return;
    shownKey = key;
    if (isWithdrawn) fill(size, `withdrawn at event ${number(part.withdrawn)}`);
    else fill(size, part.pieces.length && `${number(taken)} of ${plural(part.pieces.length, "piece")}`);
    node.classList.toggle("withdrawn", isWithdrawn);
    showPanes(taken, event);
  }

  mountPanes(Boolean(part.code));
  return { node, show };
}

// In a stream that broke off, the arguments may have been still to come.
function noArguments(stream) {
  const isWhole = stream.outcome === "completed";
  return isWhole ? "This call has no arguments." : "No arguments came for this call.";
}

function mergeState(part, goTo) {
  if (!part.parting) return !part.is_of_run && part.pieces.length > 1 && element("span.state", "both merges agree");
  const link = button("button.link", () => stepTo(part.parting, goTo), `event ${number(part.parting)}`);
  const kind = part.is_corrupted ? "span.state.bad" : "span.state";
  return element(kind, "the merges part at ", link, !part.is_corrupted && ", and end alike");
}

// `blank` is what it says of a finished value that holds nothing.
function pane(part, merge, blank) {
  const judgement = element("span");
  const deed = element("span.deed");
  const earlier = element("button.link.earlier");
  const value = Object.assign(element(`pre.value.${merge}`), { tabIndex: 0 });
  const note = element("p.blank.quiet");
  const name = element("span", element("b", `${merge} merge`), ": ", judgement);
  const title = part.parting && element("h4", name, deed);

  function showTitle(values, taken, event) {
    const differs = values.marker.text !== values[merge].text;
    if (differs) fill(judgement, element("b.bad", "wrong"));
    else fill(judgement, element("b.good", merge === "marker" ? "right" : "right at this event"));
    const isNow = hasPieceAt(part, event);
    deed.textContent = isNow ? deedOf(part, merge, taken - 1) : plural(values[merge].text.length, "character");
    deed.classList.toggle("bad", isNow && part[merge][taken - 1] !== part.marker[taken - 1]);
  }

  function showBlank(text, taken) {
    const isFinished = taken === part.pieces.length;
    const isBlank = !text || (isFinished && part.is_call && EMPTY_OBJECT.test(text));
    note.textContent = isFinished ? blank : "Nothing yet.";
    note.hidden = !isBlank;
    value.hidden = !text;
  }

  function show(values, taken, event, room = SHOWN_CHARACTERS) {
    const { runs, hidden } = runsOf(part, merge, values, taken, event, room);
    if (title) showTitle(values, taken, event);
    showBlank(values[merge].text, taken);
    earlier.hidden = !hidden;
    earlier.textContent = `Show ${plural(hidden, "earlier character")}`;
    earlier.onclick = () => show(values, taken, event, Infinity);
    fill(value, runs.map((run) => element(`span.${run.tone}${run.isNow ? ".now" : ""}`, legible(run.text))));
    // To the event's own piece, or else to the first damage.
    const damage = value.querySelector(".lost, .gap, .extra");
    if (room === Infinity) value.scrollTop = 0;
    else if (hasPieceAt(part, event)) value.scrollTop = value.scrollHeight;
    else value.scrollTop = damage ? damage.offsetTop - value.clientHeight / 2 : 0;
  }
  return { node: element("div.pane", title, earlier, value, note), show };
}
