export const HOME = {
  partition: "aws",
  account: "111111111111",
  region: "eu-west-1",
  stage: "dev",
  alarmTopic: "arn:aws:sns:eu-west-1:111111111111:alerts",
};

const base = {
  name: "prod",
  namespace: "edge",
  server: "https://api.example.com",
  certificateAuthority: "UEVN",
  home: HOME,
};
const eks = { partition: "aws", account: HOME.account, region: HOME.region, name: "main" };
const podIdentity = { type: "podIdentity" };

/** One cluster of each kind that `forecaddie cluster add` takes. */
export const MEMBERS = {
  eks: { ...base, eks, forwarder: podIdentity },
  irsa: { ...base, eks, forwarder: { type: "webIdentity", issuer: "oidc.example.com/id/1" } },
  otherRegion: { ...base, eks: { ...eks, region: "us-west-2" }, forwarder: podIdentity },
  otherAccount: { ...base, eks: { ...eks, account: "222222222222", region: "us-west-2" }, forwarder: podIdentity },
  token: { ...base, forwarder: { type: "secret" } },
  instance: { ...base, forwarder: { type: "instance", roleArn: "arn:aws:iam::111111111111:role/nodes" } },
};
