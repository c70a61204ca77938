import { quote } from "shell-quote";
export const write = (text) => `git commit -m ${quote([text])} --quiet`;
