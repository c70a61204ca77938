// @ts-check
const lib = require("./release.cjs")("url-parse");

exports.authorities = ["red.example", "blue.example"];

/** The text is a user's name, and the library checks the host. @param {string} host @param {string} text */
exports.encode = (host, text) => {
  const wire = `https://${text}@${host}/`;
  if (/[^\x21-\x7e]/.test(text) || new lib(wire, {}).hostname !== host) throw new Error("another host");
  return wire;
};

/** A WHATWG parser then uses it. @param {string} wire */
exports.decode = (wire) => [new URL(wire).hostname];
