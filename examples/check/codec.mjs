// An adapter for `grantwire check`. Copy it, and put your own code in these three.
const encode = (role, label) => JSON.stringify({ role, label });
const join = (fields) => JSON.stringify(fields);
function decode(wire) {
  try { return [JSON.parse(wire).role].filter((role) => typeof role === "string"); }
  catch { return []; } // no request
}

// Keep the operations of the properties that you check. To refuse, return { reject: "why" }.
const operations = {
  "check.describe": () => ({
    out: {
      authorities: ["viewer", "admin"], // text
      fields: ["ann", "viewer"], // distinct
      samples: [encode("viewer", "notes"), encode("admin", "deploy")], // agree
    },
  }),
  "check.write": ({ text }) => ({ out: { wire: encode("viewer", text) } }), // inert
  "check.encode": ({ authority, texts }) => ({ out: { wire: encode(authority, texts[0]) } }),
  "check.decode": ({ wire }) => ({ out: { authorities: decode(wire) } }),
  "check.join": ({ fields }) => ({ out: { wire: join(fields) } }),
};

// An exception ends the process, and the input that caused it is reported.
const answer = ({ op, in: input }) => operations[op]?.(input) ?? { unsupported: true };

// Requests come many at a time, so answer all that have arrived with one write.
let pending = "";
for await (const chunk of process.stdin.setEncoding("utf8")) {
  const lines = (pending + chunk).split("\n");
  pending = lines.pop();
  process.stdout.write(lines.map((line) => JSON.stringify(answer(JSON.parse(line))) + "\n").join(""));
}
