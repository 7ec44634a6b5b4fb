// Masking credentials in a span before it is logged. streamdoctor masks what it saves or shows once
// more, by wider rules, but does not know the variables that a program loads for itself.
"use strict";

const MASK = "REDACTED";
// A shorter value is a placeholder, and masking it everywhere would damage ordinary words.
const SHORTEST_SECRET = 12;

// These two are matched against a name's words: "ai request headers x api key".
const CREDENTIAL_NAME = new RegExp(
  "(api|access|secret|private|subscription|account|master|license) ?key$" +
    "|(token|secret|password|passwd|passphrase|authorization|credentials?|cookie)$" +
    "|\\bheaders? .*(key|token|secret|auth|pass|sig)",
);
const CREDENTIAL_VARIABLE = /\b(key|token|secret|password|pat)\b(?!.*\b(file|path|url|name|id)$)/;
const CREDENTIALS_IN_TEXT = [
  /\b(sk-(?=[a-z_-]{0,64}[A-Z0-9])|AIza)[\w-]{16,}/g,
  /(?<=\bBearer )(?=[\w+/=.~-]{0,64}\d)[\w+/=.~-]{12,}/g,
  /(?<=[?&](?:api[_-]?key|key|token|access_token|sig)=)[^\s"'\\&]{12,}/gi,
  /(?<=:\/\/[^\s/:@"]{0,256}:)[^\s/@"]{1,256}(?=@)/g,
];
// The names of a span's texts that hold no prompt and no answer.
const LABEL =
  /(^|[._])(model|name|system|type|kind|id|finish_?reasons?|address|role|version|status_code)$/i;

/**
 * A fact, masked, in which a span keeps only its labels and numbers.
 * @param {{data?: unknown}} fact
 */
function withoutContent(fact) {
  return masked({ ...fact, data: labelsIn(fact.data, "") });
}

/** @param {unknown} value @param {string} name @returns {unknown} */
function labelsIn(value, name) {
  if (typeof value === "string") return LABEL.test(name) ? value : "";
  if (Array.isArray(value)) return value.map((item) => labelsIn(item, name));
  if (!value || typeof value !== "object") return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, labelsIn(item, key)]));
}

/** A copy of plain data. @param {unknown} data */
function masked(data) {
  const secrets = secretsInEnvironment();
  const json = JSON.stringify(data);
  return JSON.parse(json, (name, value) => {
    const isText = typeof value === "string";
    const holdsText = isText || (Array.isArray(value) && typeof value[0] === "string");
    if (holdsText && CREDENTIAL_NAME.test(wordsOf(name))) return MASK;
    return isText ? maskedText(value, secrets) : value;
  });
}

/** @param {string} text @param {string[]} secrets */
function maskedText(text, secrets) {
  for (const secret of [...secrets, ...CREDENTIALS_IN_TEXT]) text = text.replaceAll(secret, MASK);
  return text;
}

function secretsInEnvironment() {
  const names = Object.keys(process.env).filter((name) => CREDENTIAL_VARIABLE.test(wordsOf(name)));
  const values = names.map((name) => process.env[name] ?? "");
  return values.filter((value) => value.length >= SHORTEST_SECRET);
}

/** @param {string} name */
function wordsOf(name) {
  return (name.match(/[A-Z]+(?![a-z])|[A-Z]?[a-z]+/g) ?? []).join(" ").toLowerCase();
}

module.exports = { masked, withoutContent };
