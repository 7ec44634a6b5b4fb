// Runs in every frame before the page's own scripts. page.py calls what it puts on `window`.
(() => {
  const TEXT_BOXES =
    "textarea, input:not([type]), input[type=text], input[type=search], " +
    "[contenteditable]:not([contenteditable=false])";
  const FOR_A_QUESTION = /message|ask|chat|prompt|question|say|type|talk/i;
  const FOR_ANOTHER_THING = /key|token|search|system|filter|name|model|url|email/i;
  const SENDING = /send|submit|\b(ask|go|run|generate)\b/i;
  // Small enough to end inside any event, and uneven enough to end inside a character.
  const READ_SIZES = [1, 2, 7, 3, 1, 13, 5];
  const MOST_SMALL_READS = 20000;

  /** Every element, those in open shadow trees included. */
  function* elements(root = document) {
    for (const element of root.querySelectorAll("*")) {
      yield element;
      if (element.shadowRoot) yield* elements(element.shadowRoot);
    }
  }

  const isVisible = (element) =>
    element.checkVisibility({ visibilityProperty: true }) && element.getClientRects().length > 0;

  function labelOf(element) {
    const attributes = ["placeholder", "data-placeholder", "aria-label", "title", "name", "id"];
    const labels = [...(element.labels ?? [])].map((label) => label.innerText);
    return [...attributes.map((name) => element.getAttribute(name)), ...labels].join(" ");
  }

  /** The last of the elements that score highest. */
  const best = (candidates, score) =>
    candidates.sort((one, other) => score(one) - score(other)).at(-1) ?? null;

  function textBox() {
    const isUsable = (each) =>
      each.matches(TEXT_BOXES) && !each.disabled && !each.readOnly && isVisible(each) &&
      each.getAttribute("aria-hidden") !== "true";
    return best([...elements()].filter(isUsable), (box) => {
      const label = labelOf(box);
      return 2 * FOR_A_QUESTION.test(label) - 3 * FOR_ANOTHER_THING.test(label) + !box.matches("input");
    });
  }

  /** The button that sends what is in the box, in the smallest part of the page that has one. */
  function sendButton(box) {
    const says = (button) => `${button.innerText} ${button.value} ${labelOf(button)} ${button.className}`;
    let nearest = null;
    for (let part = box.parentElement; part; part = part.parentElement) {
      const buttons = [...part.querySelectorAll("button, input[type=submit], [role=button]")];
      const usable = buttons.filter((button) => isVisible(button) && !button.disabled);
      const sending = usable.find((button) => SENDING.test(says(button)));
      if (sending) return sending;
      nearest ??= usable.at(-1);
    }
    return nearest ?? null;
  }

  /** What a user sees, or hears from a screen reader. */
  function text() {
    const parts = [document.body?.innerText ?? ""];
    for (const element of elements()) {
      if (element.shadowRoot) {
        const children = [...element.shadowRoot.children].filter(isVisible);
        parts.push(...children.map((child) => child.innerText ?? ""));
      }
      if (element.matches("textarea") && isVisible(element)) parts.push(element.value);
      const label = element.matches("[role=alert], [role=img], img, svg") &&
        (element.getAttribute("aria-label") ?? element.getAttribute("alt"));
      if (label && isVisible(element)) parts.push(label);
    }
    return parts.join("\n");
  }

  /** Wait until the page changes, or for this long. To ask for its text all the time is slow. */
  function changed(milliseconds) {
    // With no graphics card, an animation that never ends takes a whole core.
    for (const animation of document.getAnimations()) {
      if (animation.effect?.getTiming().iterations === Infinity) animation.cancel();
    }
    return new Promise((resolve) => {
      onChange = resolve;
      setTimeout(resolve, hasChanged ? 0 : milliseconds);
    }).then(() => (hasChanged = false));
  }

  let hasChanged = true, onChange = () => {};
  new MutationObserver(() => {
    hasChanged = true;
    onChange();
  }).observe(document, { subtree: true, childList: true, characterData: true });

  /** From now on a response's body comes in small reads, which a real network only may do. */
  function splitReads() {
    const body = Object.getOwnPropertyDescriptor(Response.prototype, "body").get;
    const made = new WeakMap();
    Object.defineProperty(Response.prototype, "body", {
      get() {
        const whole = body.call(this);
        if (!whole || !this.url) return whole;
        if (!made.has(this)) made.set(this, inSmallReads(whole));
        return made.get(this);
      },
    });
  }

  function inSmallReads(whole) {
    let reader, reads = 0, rest = new Uint8Array();
    const source = {
      type: "bytes",
      async pull(controller) {
        // The body is taken only once it is read, so that the page can still call `json()`.
        reader ??= whole.getReader();
        while (!rest.length) {
          const read = await reader.read();
          if (read.done) {
            controller.close();
            return controller.byobRequest?.respond(0);
          }
          rest = read.value;
        }
        const size = reads < MOST_SMALL_READS ? READ_SIZES[reads++ % READ_SIZES.length] : rest.length;
        controller.enqueue(rest.slice(0, size));
        rest = rest.subarray(size);
      },
      cancel: (reason) => (reader ?? whole).cancel(reason),
    };
    return new ReadableStream(source, { highWaterMark: 0 });
  }

  window.streamdoctor = { textBox, sendButton, text, changed, splitReads, ranHtml: false };
})();
