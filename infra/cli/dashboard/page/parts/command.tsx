import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { quoted } from "../../../../../shared/runtime/phrases.ts";
import { useFleet } from "../fleet.ts";
import { Icon } from "./icon.tsx";

/** A `forecaddie` command for this stack, to copy. Whatever `args` takes from a cluster must be quoted. */
export function Command({ args, cluster }: { args: string; cluster?: string }): VNode {
  const { flags, stack } = useFleet();
  const choice = cluster && stack ? `--cluster ${quoted(cluster)}` : "";
  return <Copyable text={["forecaddie", args, choice, flags].filter(Boolean).join(" ")} />;
}

export function Copyable({ text }: { text: string }): VNode {
  const [copied, setCopied] = useState(false);
  const copy = async (): Promise<void> => {
    await navigator.clipboard.writeText(text);
    setCopied(true);
    setTimeout(() => setCopied(false), 1500);
  };
  return (
    <div class="command">
      <code>{text.split(/( )/).map((word) => (word === " " ? word : <span key={word}>{word}</span>))}</code>
      <button type="button" aria-label={copied ? "Copied" : "Copy the command"} title="Copy" onClick={copy}>
        <Icon name={copied ? "check" : "copy"} />
      </button>
    </div>
  );
}
