// @ts-check
// Answers the check operations with the plain functions of one module.
(async () => {
  const { fileURLToPath, pathToFileURL } = require("node:url");
  const { GRANTWIRE_MODULE: path = "", GRANTWIRE_MARK: mark } = process.env;
  const send = process.stdout.write.bind(process.stdout); // before the module can replace it

  /** @type {Record<string, any>} */
  let user;
  try {
    const loaded = await import(pathToFileURL(path).href);
    user = { ...loaded.default, ...loaded };
  } catch (error) {
    console.error(error);
    process.exit(1);
  }

  /** @param {unknown} value @returns {value is Uint8Array} */
  const isBytes = (value) => value instanceof Uint8Array;

  /** @param {Uint8Array} bytes */
  const hex = (bytes) => Buffer.from(bytes).toString("hex");

  /** Gives JSON a form for what it would drop or refuse. @param {string} _ @param {unknown} value */
  function toJSON(_, value) {
    if (value instanceof Set) return [...value].sort();
    if (value instanceof Map) return Object.fromEntries(value);
    return typeof value === "bigint" ? String(value) : value;
  }

  /** @param {unknown} value */
  function wire(value) {
    if (isBytes(value)) return { wire_hex: hex(value) };
    // An object such as a URL says how it is written.
    const printable = value instanceof Object && !Array.isArray(value) && value.toString !== Object.prototype.toString;
    if (typeof value === "string" || printable) return { wire: String(value) };
    throw new TypeError(`it returned ${value === null ? value : typeof value}, not a string or bytes`);
  }

  /** @param {unknown} value */
  const authorities = (value) => ({ authorities: Array.isArray(value) ? value : value == null ? [] : [value] });

  /** The files of the scripts that have run, be they ES modules or CommonJS. */
  function sources() {
    /** @type {string[]} */
    const files = [];
    const session = new (require("node:inspector").Session)();
    session.connect();
    session.on("Debugger.scriptParsed", ({ params: { url } }) => {
      if (url.startsWith("file:")) files.push(fileURLToPath(url));
    });
    session.post("Debugger.enable");
    session.disconnect();
    return files;
  }

  function describe() {
    const { authorities, texts, fields, words, ordinary, samples } = user;
    const listed = samples?.some?.(isBytes) ? { samples_hex: samples.map(hex) } : { samples };
    return { authorities, texts, fields, words, ordinary, ...listed };
  }

  /** @type {Record<string, [(input: any) => unknown[], (result: unknown) => object]>} */
  const functions = {
    write: [({ text }) => [text], wire],
    encode: [({ authority, texts }) => [authority, ...texts], wire],
    join: [({ fields }) => [fields], wire],
    decode: [({ wire, wire_hex }) => [wire ?? Buffer.from(wire_hex, "hex")], authorities],
  };

  /** @param {{op: string, in: object}} request */
  async function answer({ op, in: input }) {
    const name = op.slice("check.".length);
    if (name === "describe") return JSON.stringify({ out: describe() }, toJSON);
    if (name === "sources") return JSON.stringify({ out: { files: sources() } });
    if (typeof user[name] !== "function") {
      return JSON.stringify({ unsupported: true, message: `it exports no function ${name}` });
    }
    const [toArguments, toOutputs] = functions[name];
    try {
      return JSON.stringify({ out: toOutputs(await user[name](...toArguments(input))) }, toJSON);
    } catch (error) {
      const message = error instanceof Error ? String(error) : require("node:util").inspect(error);
      return JSON.stringify({ reject: "exception", message: message.slice(0, 500) });
    }
  }

  // Answers go out together, but soon enough that a slow function is not taken for a hung one.
  let pending = "";
  for await (const chunk of process.stdin.setEncoding("utf8")) {
    const lines = (pending + chunk).split("\n");
    pending = lines.pop() ?? "";
    let answers = "\n";
    let due = Date.now() + 2;
    for (const [i, line] of lines.entries()) {
      answers += `${mark}${await answer(JSON.parse(line))}\n`;
      if (i === lines.length - 1 || Date.now() >= due) {
        await new Promise((resolve) => send(answers, resolve));
        [answers, due] = ["\n", Date.now() + 2];
      }
    }
  }
  process.exit(); // the module may have left a timer or a connection
})();
