// @ts-check
// What the SDK's OAuth client needs from an application: a place to keep things, and a browser.
/** @import { OAuthClientProvider } from "@modelcontextprotocol/sdk/client/auth.js" */
/** @import { OAuthClientInformationMixed, OAuthTokens } from "@modelcontextprotocol/sdk/shared/auth.js" */

const callback = "http://127.0.0.1/callback"; // never fetched

/**
 * Returns an OAuthClientProvider that fills in the forms of provider.mjs as user.
 * @param {string} user
 * @param {(code: string) => Promise<unknown>} finish gets the authorization code
 * @returns {OAuthClientProvider}
 */
export function signInAs(user, finish) {
  /** @type {{client?: OAuthClientInformationMixed, tokens?: OAuthTokens, verifier: string}} */
  const saved = { verifier: "" };
  return {
    redirectUrl: callback,
    clientMetadata: { redirect_uris: [callback], token_endpoint_auth_method: "none" },
    clientInformation: () => saved.client,
    saveClientInformation: (client) => void (saved.client = client),
    tokens: () => saved.tokens,
    saveTokens: (tokens) => void (saved.tokens = tokens),
    codeVerifier: () => saved.verifier,
    saveCodeVerifier: (verifier) => void (saved.verifier = verifier),
    redirectToAuthorization: async (url) => void (await finish(await browse(url, user))),
  };
}

/**
 * Follows redirects, signs in and consents, and returns the authorization code.
 * @param {URL} url
 * @param {string} user
 * @returns {Promise<string>}
 */
async function browse(url, user) {
  /** @type {Map<string, string>} */
  const cookies = new Map();
  /** @type {URLSearchParams | undefined} */
  let form;
  while (!url.href.startsWith(callback)) {
    const headers = { cookie: [...cookies.values()].join("; ") };
    const response = await fetch(url, { method: form ? "POST" : "GET", body: form, headers, redirect: "manual" });
    for (const cookie of response.headers.getSetCookie()) cookies.set(cookie.split("=")[0], cookie.split(";")[0]);
    const location = response.headers.get("location");
    const prompt = /name="prompt" value="(\w+)"/.exec(await response.text())?.[1];
    if (!location && !prompt) throw new Error(`the provider answered ${response.status}`);
    form = prompt ? new URLSearchParams({ prompt, login: user, password: "any" }) : undefined;
    url = new URL(location ?? url, url);
  }
  const code = url.searchParams.get("code");
  if (!code) throw new Error(`the provider refused: ${url.search}`);
  return code;
}
