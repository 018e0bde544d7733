import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { deployedParameters, settingsOf } from "../../../infra/aws/settings.mjs";

test("with no parameters, DNS, federation and the VPC are off", () => {
  expect(settingsOf({})).toMatchObject({
    dnsEnabled: false,
    federationEnabled: false,
    vpc: undefined,
    logRetentionDays: 14,
  });
  expect(settingsOf({ dnsZones: "none", hub: "None", subnetIds: null })).toEqual(settingsOf({}));
});

test.for([["ZA1,ZB2"], [" za1 , /hostedzone/ZB2,ZA1\r\n"], [["ZA1", "ZB2"]]])("zones typed as %j", ([dnsZones]) => {
  expect(settingsOf({ dnsZones })).toMatchObject({ dnsEnabled: true, dnsZones: "ZA1,ZB2", zoneArns: { length: 2 } });
});

test.for([
  [{ dnsZones: "example.com" }, /"dnsZones" holds "example.com", which is not a hosted zone's id/],
  [{ dnsZones: "*" }, /hosted zone's id/],
  [{ hub: "a,b" }, /takes one value/],
  [{ subnetIds: "subnet-0a" }, /set both or neither/],
  [{ logRetentionDays: 10 }, /one of 1, 3, 5, 7, 14/],
  [{ alarmTopic: "alerts" }, /SNS topic's ARN/],
  [{ unavailableDelay: "1m" }, /number of seconds/],
])("refuses %j", ([parameters, message]) => {
  expect(() => settingsOf(parameters)).toThrow(message);
});

test("opens the record of parameters in format 1", () => {
  const sample = readFileSync(new URL("../fixtures/formats/parameters-in-use-1.json", import.meta.url), "utf8");
  const parameters = deployedParameters(sample);
  expect(parameters).toEqual({ dnsZones: "ZA1,ZB2", hub: "prod" });
  expect(settingsOf(parameters).parametersInUse).toBe(sample.trim());
});
