// @ts-check
const lib = require("./release.cjs")("lossless-json");

/** @param {string} text */
exports.write = (text) => lib.stringify({ labels: { [text]: true }, owner: "ann" });
