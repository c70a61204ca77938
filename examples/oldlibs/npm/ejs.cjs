// @ts-check
const lib = require("./release.cjs")("ejs");

const page = lib.compile("<p title='<%= text %>'>Hello</p>");

/** @param {string} text */
exports.write = (text) => page({ text });
