// @ts-check
const lib = require("./release.cjs")("js-cookie");

const document = Object.assign(globalThis, { document: { cookie: "" } }).document;

/** @param {string} text */
exports.write = (text) => {
  lib.set("id", "1", { sameSite: "Strict", domain: "a" + text.replace(/[\r\n]/g, "") });
  return `Set-Cookie: ${document.cookie}\r\n\r\n`;
};
