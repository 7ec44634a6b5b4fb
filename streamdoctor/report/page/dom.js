// Making elements and wording numbers. Text enters the page as text nodes, never as markup.

const byId = (id) => document.getElementById(id);

// `kind` is a tag with its classes, as in "span.quiet". Children that are falsy are left out.
function element(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const made = document.createElement(tag);
  made.className = classes.join(" ");
  return fill(made, ...children);
}

function fill(parent, ...children) {
  parent.replaceChildren(...children.flat().filter(Boolean));
  return parent;
}

function button(kind, onclick, ...children) {
  return Object.assign(element(kind, ...children), { onclick });
}

// Messages put code between backticks.
function withCode(sentence) {
  const pieces = sentence.split("`");
  return pieces.length % 2 ? pieces.map((piece, at) => (at % 2 ? element("code", piece) : piece)) : [sentence];
}

// What is invisible, or would reorder the text round it, is spelled out.
const UNSEEN = /[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g;

function legible(text) {
  return text.replace(UNSEEN, (found) => `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

const NUMBERS = new Intl.NumberFormat("en-US");
const number = (value) => NUMBERS.format(value);
const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

function seconds(value) {
  if (Math.abs(value) >= 1000) return `${number(Number(value.toFixed(1)))} s`;
  const [amount, unit] = Math.abs(value) < 1 ? [value * 1000, "ms"] : [value, "s"];
  return `${Number(amount.toPrecision(3))} ${unit}`;
}

// A time on a stream's clock, to the millisecond however late it is.
const instant = (value) => (Math.abs(value) < 1 ? seconds(value) : `${value.toFixed(3)} s`);

// How many of the items, which are in order, are at most `limit`.
function countUpTo(items, limit, key = (item) => item) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (key(items[middle]) <= limit) low = middle + 1;
    else high = middle;
  }
  return low;
}

// At most `size` of the items, round the one at `index`.
function around(items, index, size) {
  const start = Math.max(0, Math.min(index - (size >> 1), items.length - size));
  return items.slice(start, start + size);
}
