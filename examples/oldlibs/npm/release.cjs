// @ts-check
/** Loads the release of a library that RELEASE names: "old" or "fixed". @param {string} name */
module.exports = (name) => require(`${name}-${process.env.RELEASE}`);
