// What does not change from event to event: the heading, findings, lifecycle, spans and output.

const VERDICTS = { error: "FAIL", warning: "warn", unknown: "?", ok: "ok" };
const LIFECYCLE = {
  cleanup_ran: "cleanup ran",
  iterator_closed: "iterator closed",
  response_closed: "response closed",
};

const verdictBadge = (verdict) => element(`span.verdict.${verdict}`, VERDICTS[verdict]);

function mountPanels(stream, verdict, goTo) {
  fill(byId("heading"), heading(stream, verdict, goTo));
  fill(byId("findings"), findingsPanel(stream, goTo));
  fill(byId("consumers"), consumersPanel(stream.consumers));
  fill(byId("sides"), stream.service && sidesPanel(stream.service));
  fill(
    byId("output"),
    stream.body !== null && textCard("body", stream.body),
    stream.service
      ? textCard(`downstream, HTTP ${stream.service.status ?? "none"}`, stream.service.body)
      : typeof stream.program?.output === "string" && textCard("program output", stream.program.output),
  );
}

function heading(stream, verdict, goTo) {
  const { usage, tokens, clock, program } = stream;
  const facts = [
    stream.dialect ?? "no dialect",
    stream.model && legible(stream.model),
    stream.status !== 200 && `HTTP ${stream.status}`,
    stream.outcome,
    plural(stream.count, "event"),
    usage.input_tokens !== null && tokenFigure(tokens.input, "in", tokens.cached, "cached"),
    usage.output_tokens !== null && tokenFigure(tokens.output, "out", tokens.reasoning, "thinking"),
    clock?.first_content && `first token after ${seconds(clock.events[clock.first_content - 1])}`,
    clock?.pauses.length && longestPause(stream, goTo),
    Number.isInteger(program?.exit_code) && `exit ${program.exit_code}`,
  ];
  const title = element(
    "h1",
    verdictBadge(verdict),
    element("span", stream.name),
    stream.fault && element("code", `--fault ${stream.fault}`),
  );
  title.title = stream.source;
  return [
    title,
    element("p.quiet", facts.filter(Boolean).flatMap((fact, at) => [at && " · ", element("span.fact", fact)])),
    stream.failure && element("p.bad", stream.failure),
  ];
}

// The total is the one in the span, whether or not the provider counts its share apart.
function tokenFigure(total, direction, share, kind) {
  const figure = `${plural(total, "token")} ${direction}`;
  return share ? `${figure} (${number(share)} ${kind})` : figure;
}

function longestPause(stream, goTo) {
  const { length, event, place } = describePause(stream.clock.pauses[0], stream);
  return [`longest pause ${length}, `, button("button.link", () => stepTo(event, goTo), place)];
}

function textCard(title, text) {
  const value = Object.assign(element("pre.value", legible(text)), { tabIndex: 0 });
  return element("article.card", element("header", element("h3", title)), value);
}

// What went into a service, beside what came out of it.
function sidesPanel({ dialects, rows }) {
  const side = (text, at) =>
    element(
      "div.pane",
      element("h4", element("b", ["upstream", "downstream"][at]), element("span.deed", dialects[at] ?? "its own protocol")),
      Object.assign(element(text ? "pre.value" : "pre.value.quiet", legible(text) || "(nothing)"), { tabIndex: 0 }),
    );
  return rows.map(({ field, values, differs }) => {
    const state = differs ? element("span.state.bad", "differs") : element("span.state", "no difference");
    const header = element("header", element("h3", field), state);
    return element("article.card", header, element("div.panes", values.map(side)));
  });
}

function findingsPanel(stream, goTo) {
  const blind = stream.program?.not_checked ?? [];
  return [
    element("h2", "Findings"),
    ...stream.findings.map((finding) => findingCard(finding, eventOf(finding, stream), goTo)),
    !stream.findings.length && element("p.quiet", "None."),
    ...blind.map((reason) => element("p", element("b", "Not checked: "), reason)),
  ];
}

function findingCard(finding, event, goTo) {
  const note = (name, text) => text && element("p", element("span.quiet", `${name} `), typeof text === "string" ? withCode(text) : text);
  return element(
    "article.card.finding",
    element(
      "header",
      element(`h3.${finding.severity}`, `${finding.severity}[${finding.rule}]`),
      finding.count > 1 && element("span.quiet", `${number(finding.count)} times`),
      finding.event && event && button("button.link.state", () => stepTo(event, goTo), `event ${number(event)}`),
    ),
    element("p", withCode(finding.message)),
    note("at", finding.location && element("code", finding.location)),
    finding.evidence.length && element("pre", finding.evidence.join("\n")),
    finding.suspects.flatMap(({ file, line, function: name, source, why }) => [
      note("suspect", [element("code", legible(`${file}:${line}`)), legible(` in ${name} ${why}`)]),
      element("pre", legible(`${line} | ${source}`)),
    ]),
    note("note", !finding.counted && "in the legacy engine; --engine legacy fails on it"),
    note("help", finding.help),
    finding.rerun && element("pre", `$ ${legible(finding.rerun)}`),
  );
}

function consumersPanel(consumers) {
  if (!consumers.length) return [];
  const answer = (value) =>
    value === null ? element("td.quiet", "not checked") : element(value ? "td" : "td.bad", value ? "yes" : "no");
  const table = element(
    "table",
    element("tr", element("td"), consumers.map(({ subject }) => element("th", subject))),
    Object.entries(LIFECYCLE).map(([key, name]) =>
      element("tr", element("th", name), consumers.map(({ lifecycle }) => answer(lifecycle[key]))),
    ),
  );
  const spans = consumers.flatMap(({ subject, spans }) => spans.map((span) => spanTree(span, subject)));
  return [element("h2", "Lifecycle and spans"), element("div.card", table, spans)];
}

function spanTree(span, subject) {
  const attributes = Object.entries(span.attributes).map(([k, v]) => `${k} = ${JSON.stringify(v)}`);
  const summary = element(
    "summary",
    element("code", span.name),
    element(span.status === "error" ? "span.bad" : "span", ` ${span.error ?? span.status} `),
    element("span.quiet", subject),
  );
  const details = element("details", summary, element("pre", legible(attributes.join("\n"))));
  return element("div.span-tree", details, span.children.map((child) => spanTree(child)));
}
