import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { FleetAnswer } from "../api.ts";
import { param } from "./address.ts";

export const FleetContext = createContext<FleetAnswer>({ clusters: [], flags: "", concerns: [] });

export function useFleet(): FleetAnswer {
  return useContext(FleetContext);
}

/** The cluster that the address names, else all. */
export function useChosenClusters(): string[] {
  const { clusters } = useFleet();
  return param("cluster") ? [param("cluster")] : clusters;
}
