// Verifies a ticket on standard input, and passes it on to a worker:
//
//   node relay.mjs ticket.json PUBLIC_KEY

import { readFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { define } from "../../strict/js/strict.mjs";

const [descriptionPath, publicKey] = process.argv.slice(2);
const signed = (await text(process.stdin)).trimEnd();

const ticket = define(readFileSync(descriptionPath, "utf8"));
const { value } = await ticket.verify(signed, publicKey);
if (value.expires < new Date()) throw new Error("the ticket has expired");
process.stdout.write(ticket.encode(value));
