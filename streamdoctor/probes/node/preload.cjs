// Starts the probe in any Node that has this file in NODE_OPTIONS. Every version must parse it.
"use strict";

var OLDEST_NODE = 18;

if (process.env.STREAMDOCTOR_FACTS && parseInt(process.versions.node, 10) >= OLDEST_NODE) {
  try {
    require("./session.cjs").begin();
  } catch (error) {
    // The program runs unwatched, and is reported as not checked.
  }
}
