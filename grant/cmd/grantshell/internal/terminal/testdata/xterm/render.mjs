// Reads {Size, Resized, Outputs} and prints the screen that xterm.js shows after
// each output and the change of size, or null where xterm.js throws.
import { json } from "node:stream/consumers";
import unicode from "@xterm/addon-unicode11";
import xterm from "@xterm/headless";

const { Size, Resized, Outputs } = await json(process.stdin);

function render(output) {
  const term = new xterm.Terminal({ cols: Size.Cols, rows: Size.Rows, reflowCursorLine: true, allowProposedApi: true, logLevel: "off" });
  term.loadAddon(new unicode.Unicode11Addon());
  term.unicode.activeVersion = "11";
  try {
    term._core.writeSync(output + "\x1b[3J"); // write would throw from a timer
    term.resize(Resized.Cols, Resized.Rows);
  } catch {
    return null;
  }
  const buffer = term.buffer.active;
  const row = (_, y) => buffer.getLine(buffer.baseY + y).translateToString(true, 0, term.cols).replace(/ +$/, "");
  return Array.from({ length: term.rows }, row).join("\n").replace(/\n+$/, "");
}

console.log(JSON.stringify(Outputs.map(render)));
