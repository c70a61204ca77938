// @ts-check
// node peers.mjs READER: reads a JSON list of documents, and prints the structure of
// each as another parser sees it, or null if it refuses. Nothing is run.
import { readFileSync } from "node:fs";
import { Script } from "node:vm";
import logfmt from "logfmt";
import AnsiParser from "node-ansiparser";
import { parseFragment } from "parse5";
import { parseAllDocuments } from "yaml";

/** @param {unknown} value @returns {unknown} */
const types = (value) =>
  value instanceof Object ? Object.values(value).map(types) : value === null ? "null" : typeof value;

/** @param {any} node @returns {unknown} */
function elements(node) {
  const attributes = node.attrs?.map((/** @type {{name: string, value: string}} */ { name, value }) => {
    if (name === "onclick") new Script(value);
    const isCode = name === "href" && URL.canParse(value) && /^(javascript|data):$/.test(new URL(value).protocol);
    return [name, isCode];
  });
  if (node.nodeName === "script") new Script(node.childNodes[0].value);
  return [node.nodeName, attributes, node.childNodes?.map(elements)];
}

/** @type {Record<string, (document: string) => unknown>} */
const parsers = {
  html: (document) => elements(parseFragment(document)),
  json: (document) => types(JSON.parse(document)),
  logfmt: (document) => document.split(/\r|\n/).map((line) => Object.keys(logfmt.parse(line))),
  yaml: (document) =>
    parseAllDocuments(document).map((d) => {
      if (d.errors.length > 0) throw d.errors[0];
      return types(d.toJS());
    }),
  url(document) {
    const url = new URL(document, "https://base.test/one/two/");
    const segments = url.pathname.split("/").map(Boolean);
    const present = [url.username, url.password, url.hash].map(Boolean);
    return [url.protocol, url.host === "base.test", url.port, present, segments, url.searchParams.size];
  },
  terminal(document) {
    /** @type {string[]} */
    const events = [];
    const record = (/** @type {string} */ kind) => () => events.push(kind);
    const execute = (/** @type {string} */ c) => "\t\0".includes(c) || events.push(c);
    const sequences = { inst_c: record("csi"), inst_e: record("esc"), inst_o: record("osc"), inst_H: record("dcs") };
    new AnsiParser({ inst_x: execute, ...sequences }).parse(document);
    return events;
  },
};

/** @param {string} document */
function structure(document) {
  try {
    return JSON.stringify(parsers[process.argv[2]](document));
  } catch {
    return null;
  }
}
console.log(JSON.stringify(JSON.parse(readFileSync(0, "utf8")).map(structure)));
