// @ts-check
// An identity provider for trying docs/deploy.md on loopback. It asks for no password:
// anyone is whoever they say, and only "sam" is in the group "support".
//
//	node provider.mjs PORT
import { generateKeyPairSync, randomUUID } from "node:crypto";
import Provider from "oidc-provider";

const port = Number(process.argv[2]);
const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });

const provider = new Provider(`http://127.0.0.1:${port}`, {
  jwks: { keys: [key] },
  cookies: { keys: [randomUUID()] },
  scopes: ["openid", "refunds"],
  features: {
    registration: { enabled: true },
    resourceIndicators: {
      enabled: true,
      useGrantedResource: () => true,
      getResourceServerInfo: (_context, audience) => ({ audience, scope: "refunds", accessTokenFormat: "jwt" }),
    },
  },
  extraTokenClaims: (_context, token) => ({
    groups: "accountId" in token && token.accountId === "sam" ? ["support"] : [],
  }),
});
provider.listen(port, "127.0.0.1");
