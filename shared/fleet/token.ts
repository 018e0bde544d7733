import { Sha256 } from "@aws-crypto/sha256-js";
import { GetSecretValueCommand, SecretsManagerClient } from "@aws-sdk/client-secrets-manager";
import { STSClient } from "@aws-sdk/client-sts";
import { fromTemporaryCredentials } from "@aws-sdk/credential-providers";
import { SignatureV4 } from "@smithy/signature-v4";
import type { RegistryEntry } from "./registry.ts";

type Auth = RegistryEntry["auth"];

/** A bearer token for the cluster's API server. */
export function fetchToken(auth: Auth): Promise<string> {
  return auth.type === "eks" ? signEksToken(auth) : readSecretToken(auth.secretId);
}

async function readSecretToken(SecretId: string): Promise<string> {
  const { SecretString } = await new SecretsManagerClient().send(new GetSecretValueCommand({ SecretId }));
  if (!SecretString?.trim()) throw new Error(`The secret ${SecretId} holds no token`);
  return SecretString.trim();
}

async function signEksToken({ clusterName, region, roleArn }: Extract<Auth, { type: "eks" }>): Promise<string> {
  const credentials = roleArn
    ? fromTemporaryCredentials({ params: { RoleArn: roleArn, RoleSessionName: "forecaddie" } })
    : new STSClient().config.credentials;
  const hostname = `sts.${region}.amazonaws.com${region.startsWith("cn-") ? ".cn" : ""}`;
  const { query } = await new SignatureV4({ service: "sts", region, credentials, sha256: Sha256 }).presign(
    {
      method: "GET",
      protocol: "https:",
      hostname,
      path: "/",
      query: { Action: "GetCallerIdentity", Version: "2011-06-15" },
      headers: { host: hostname, "x-k8s-aws-id": clusterName },
    },
    { expiresIn: 60 },
  );
  const url = `https://${hostname}/?${new URLSearchParams(query as Record<string, string>)}`;
  return `k8s-aws-v1.${Buffer.from(url).toString("base64url")}`;
}
