// @ts-check
const lib = require("./release.cjs")("cookie");

/** @param {string} text */
exports.write = (text) => `Set-Cookie: ${lib.serialize("id", "1", { path: "/" + text, secure: true })}\r\n\r\n`;
