import { FLEET, HEAVY, suite } from "./test/support/suite.ts";

export default suite(["test/{unit,scenario,faults}/**/*.test.ts"], [...FLEET, ...HEAVY]);
