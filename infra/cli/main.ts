import { Command, CommanderError } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { register as check } from "./commands/check.ts";
import { register as cluster } from "./commands/cluster.ts";
import { register as dashboard } from "./commands/dashboard.ts";
import { register as deadLetters } from "./commands/dead-letters.ts";
import { register as deploy } from "./commands/deploy.ts";
import { register as doctor } from "./commands/doctor.ts";
import { register as explain } from "./commands/explain.ts";
import { register as history } from "./commands/history.ts";
import { register as invoke } from "./commands/invoke.ts";
import { register as local } from "./commands/local.ts";
import { register as logs } from "./commands/logs.ts";
import { register as migrate } from "./commands/migrate.ts";
import { register as pin } from "./commands/pin.ts";
import { register as render } from "./commands/render.ts";
import { register as routes } from "./commands/routes.ts";
import { register as status } from "./commands/status.ts";
import { addGlobalOptions, type GlobalOptions } from "./context.ts";
import { asCliError, CliError, EXIT } from "./errors.ts";
import { alarming, note, printJson } from "./output.ts";

const COMMANDS = [
  local,
  deploy,
  cluster,
  status,
  routes,
  explain,
  history,
  logs,
  doctor,
  dashboard,
  deadLetters,
  invoke,
  pin,
  check,
  render,
  migrate,
];

const EXIT_CODES = `
Exit codes:
  0  all is well
  1  the command ran, and found something wrong
  2  the arguments or an input file are invalid
  3  AWS or the cluster could not be reached, or refused the call`;

const program = new Command("forecaddie")
  .description(manifest.description)
  .version(manifest.version)
  .configureHelp({ showGlobalOptions: true })
  .showHelpAfterError("(add --help for usage)")
  .addHelpText("after", EXIT_CODES)
  .exitOverride();
addGlobalOptions(program);
for (const register of COMMANDS) register(program);

// A reader such as `head` may close the pipe before the output ends.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
});

function usageError({ code, message }: CommanderError): CliError {
  const cause = code === "commander.help" ? "missing command" : message.replace(/^error: /, "");
  return new CliError(cause, EXIT.usage, "Add --help for usage.");
}

await program.parseAsync().catch((error: unknown) => {
  // Commander prints its own errors before it throws them. It also throws after --help, with the exit code 0.
  const printed = error instanceof CommanderError;
  if (printed && error.exitCode === 0) return;
  const { message, remedy, exitCode, fields } = printed ? usageError(error) : asCliError(error);
  if (program.opts<GlobalOptions>().json) printJson({ error: message, remedy, ...fields });
  if (!printed) note(`${alarming("error:")} ${message}${remedy ? `\n${remedy}` : ""}`);
  process.exitCode = exitCode;
});
