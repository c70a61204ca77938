// @ts-check
// A request with a role and a label, for `grantwire check text`, `distinct` and `agree`.

export const authorities = ["viewer", "admin"];

/** @param {string} role @param {string} label */
export const encode = (role, label) => JSON.stringify({ role, label });

/** Every request that a receiver would act on. To throw is to refuse. @param {string} wire */
export const decode = (wire) => [JSON.parse(wire).role].filter((role) => typeof role === "string");

export const fields = ["ann", "viewer"];

/** What a signature covers. @param {string[]} fields */
export const join = (fields) => JSON.stringify(fields);

export const samples = [encode("viewer", "notes"), encode("admin", "deploy")];
