// @ts-check
const lib = require("./release.cjs")("xml");

/** @param {string} text */
exports.write = (text) => lib({ note: [{ body: { _cdata: text } }, { owner: "ann" }] });
