// Getting between a program and a method, without letting an error of the probe's out.
"use strict";

/** @typedef {(this: any, ...args: any[]) => any} Method */

/**
 * @template {any[]} Arguments, Result
 * @param {(this: any, ...args: Arguments) => Result} action
 * @returns {(this: any, ...args: Arguments) => Result | undefined}
 */
function quietly(action) {
  return function (...args) {
    try {
      return action.apply(this, args);
    } catch {
      return undefined;
    }
  };
}

/**
 * Puts `wrap(original)` in the method's place, and returns a function that undoes that.
 * @param {any} owner
 * @param {PropertyKey} name
 * @param {(original: Method) => Method} wrap
 * @returns {() => void}
 */
function replace(owner, name, wrap) {
  const own = Object.getOwnPropertyDescriptor(owner, name);
  const value = wrap(owner[name]);
  const enumerable = own?.enumerable ?? false;
  Object.defineProperty(owner, name, { value, enumerable, writable: true, configurable: true });
  return () => (own ? Object.defineProperty(owner, name, own) : delete owner[name]);
}

/**
 * Calls `before` ahead of each call of the method, with the same `this` and arguments.
 * @param {object} owner
 * @param {PropertyKey} name
 * @param {Method} before
 */
function observe(owner, name, before) {
  const tell = quietly(before);
  return replace(owner, name, (original) => function (...args) {
    tell.apply(this, args);
    return original.apply(this, args);
  });
}

module.exports = { observe, quietly, replace };
