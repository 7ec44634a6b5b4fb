// The state of each part at one event. Where the merges ever part, they stand side by side.

const SHOWN_PARTS = 30;
const SHOWN_CHARACTERS = 4000;

// Returns the function that shows the parts as they are at an event.
function mountParts(stream, goTo) {
  const cards = new Map();
  const cardOf = (part) => cards.get(part) ?? cards.set(part, partCard(part, goTo)).get(part);
  const note = element("p.quiet");
  const section = fill(byId("parts"));
  return (event) => {
    const open = stream.parts.filter((part) => part.opened <= event);
    const active = open.findLastIndex((part) => hasPieceAt(part, event));
    const shown = around(open, active < 0 ? open.length : active, SHOWN_PARTS);
    note.textContent = !open.length
      ? `No content ${stream.parts.length ? "yet" : "came"}.`
      : `${shown.length} of ${plural(open.length, "part")}, round this event.`;
    const hasNote = !open.length || shown.length < open.length;
    const wanted = [...shown.map((part) => cardOf(part).node), ...(hasNote ? [note] : [])];
    // Putting a card back would lose its focus and its scroll position.
    const isSame = wanted.every((node, at) => section.children[at] === node);
    if (!isSame || wanted.length !== section.children.length) fill(section, wanted);
    shown.forEach((part) => cardOf(part).show(event));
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

function partCard(part, goTo) {
  const size = element("span.quiet");
  const state = element("span.state");
  const panes = (part.parting ? ["marker", "prefix"] : ["marker"]).map((m) => pane(part, m));
  const link = () => button("button.link", () => goTo(part.parting), `event ${part.parting}`);
  const node = element(
    "article.card.part",
    element("header", element("h3", part.field), part.name && element("code", part.name), size, state),
    element("div.panes", panes.map((each) => each.node)),
  );
  if (part.parting) {
    const end = part.is_corrupted ? "" : ", and end alike";
    fill(state, "the merges part at ", link(), end).classList.toggle("bad", part.is_corrupted);
  } else {
    fill(state, "both merges agree");
  }

  const [marker, prefix] = [valuesOf(part, "marker"), valuesOf(part, "prefix")];
  let shownKey;
  function show(event) {
    const taken = countUpTo(part.events, event);
    const isWithdrawn = part.withdrawn !== null && part.withdrawn <= event;
    const key = [taken, hasPieceAt(part, event), isWithdrawn].join();
    if (key === shownKey) return;
    shownKey = key;
    const values = { marker: marker(taken), prefix: prefix(taken) };
    size.textContent = isWithdrawn
      ? `withdrawn at event ${part.withdrawn}`
      : `${number(taken)} of ${plural(part.pieces.length, "piece")}`;
    node.classList.toggle("withdrawn", isWithdrawn);
    panes.forEach((each) => each.show(values, taken, event));
  }
  return { node, show };
}

function pane(part, merge) {
  const deed = element("span.deed");
  const earlier = element("button.link.earlier");
  const value = Object.assign(element(`pre.value.${merge}`), { tabIndex: 0 });
  const title = part.parting && element("h4", element("b", `${merge} merge`), deed);

  function show(values, taken, event, room = SHOWN_CHARACTERS) {
    const { runs, hidden } = runsOf(part, merge, values, taken, event, room);
    const differs = values.marker.text !== values[merge].text;
    const isNow = hasPieceAt(part, event);
    const ending = differs ? "differs" : plural(values[merge].text.length, "character");
    deed.textContent = isNow ? deedOf(part, merge, taken - 1) : ending;
    deed.classList.toggle("bad", isNow ? part[merge][taken - 1] !== part.marker[taken - 1] : differs);
    earlier.hidden = !hidden;
    earlier.textContent = `Show ${plural(hidden, "earlier character")}`;
    earlier.onclick = () => show(values, taken, event, Infinity);
    fill(value, runs.map((run) => element(`span.${run.tone}${run.isNow ? ".now" : ""}`, legible(run.text))));
    value.scrollTop = isNow && room < Infinity ? value.scrollHeight : 0;
  }
  return { node: element("div.pane", title, earlier, value), show };
}
