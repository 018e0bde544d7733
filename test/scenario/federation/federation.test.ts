// The topics run as one file, so that their three clusters start once, and not in each worker.
import "./records.ts";
import "./failover.ts";
import "./failures.ts";
import "./state.ts";
