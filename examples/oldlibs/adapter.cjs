// node adapter.cjs LIBRARY old|fixed: a codec on a release of an npm library.
const [name, release] = process.argv.slice(2);
globalThis.document ??= { cookie: "" };
const lib = require(`${name}-${release}`);

// The last of an attribute wins, as in browsers.
const attribute = (key) => (wire) =>
  wire.split(";").slice(1).map((s) => s.trim()).filter((s) => s.toLowerCase().startsWith(key)).map((s) => s.slice(key.length)).slice(-1);

const { authorities, encode, decode } = {
  cookie: {
    authorities: ["red.example", "blue.example"],
    encode: (domain, text) => lib.serialize("id", "1", { domain, path: "/" + text }),
    decode: attribute("domain="),
  },
  "js-cookie": {
    authorities: ["Strict", "Lax"],
    encode: (sameSite, text) => (lib.set("id", "1", { sameSite, domain: "a" + text }), document.cookie),
    decode: attribute("samesite="),
  },
  // The authority is the first word of each command. Nothing is run.
  "shell-quote": {
    authorities: ["echo", "logger"],
    encode: (program, text) => lib.quote([program, text]),
    decode: (wire) => lib.parse(wire).filter((w, i, all) => typeof w === "string" && (i === 0 || [";", "&", "|", "&&", "||"].includes(all[i - 1].op))),
  },
  // The text is a user's name. The library checks the host, and a WHATWG parser uses it.
  "url-parse": {
    authorities: ["red.example", "blue.example"],
    encode(host, text) {
      const wire = `https://${text}@${host}/`;
      if (/[^\x21-\x7e]/.test(text) || new lib(wire, {}).hostname !== host) throw new Error("another host");
      return wire;
    },
    decode: (wire) => [new URL(wire).hostname],
  },
}[name];

const operations = {
  "check.describe": () => ({ authorities }),
  "check.encode": ({ authority, texts }) => ({ wire: encode(authority, texts[0]) }),
  "check.decode": ({ wire }) => ({ authorities: decode(wire) }),
};

// These libraries refuse by throwing.
function answer({ op, in: input }) {
  try {
    return { out: operations[op](input) };
  } catch (error) {
    return { reject: String(error) };
  }
}

require("readline").createInterface({ input: process.stdin }).on("line", (line) => console.log(JSON.stringify(answer(JSON.parse(line)))));
