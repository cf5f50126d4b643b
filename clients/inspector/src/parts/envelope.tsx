// What a request holds beside its messages, read from the body that was sent.
import type { JSX } from "preact";

import { plural } from "../words.js";
import { Text } from "./message.js";

type Fields = Record<string, unknown>;

/** Each value is JSON, laid out for reading. */
export interface Envelope {
  tools: Map<string, string>;
  parameters: Map<string, string>;
}

const CONVERSATION = [
  "messages",
  "input",
  "contents",
  "system",
  "instructions",
  "systemInstruction",
  "system_instruction",
];
const GROUPS = ["tools", "functionDeclarations", "function_declarations"];

// A cache marker moves from tool to tool, and is no change to either.
const laidOut = (value: unknown): string =>
  JSON.stringify(value, (name, each) => (name === "cache_control" ? undefined : each), 2);

const listAt = (fields: Fields, name: string): Fields[] => (Array.isArray(fields?.[name]) ? fields[name] : []);

function toolsIn(holder: Fields): [string, string][] {
  return GROUPS.flatMap((group) => listAt(holder, group)).flatMap((tool): [string, string][] => {
    const inner = toolsIn(tool);
    const named = (tool.function ?? tool.custom ?? tool) as Fields;
    return inner.length > 0 ? inner : [[String(named.name ?? tool.type ?? Object.keys(tool)[0]), laidOut(tool)]];
  });
}

export function envelopeOf(requestJson: string): Envelope {
  const body: Fields = JSON.parse(requestJson || "{}");
  const parameters = Object.entries(body).filter(([name]) => name !== "tools" && !CONVERSATION.includes(name));
  return {
    tools: new Map([body, ...listAt(body, "input")].flatMap(toolsIn)),
    parameters: new Map(parameters.map(([name, value]) => [name, laidOut(value)])),
  };
}

/** A sentence for each kind of difference. */
export function envelopeChanges(now: Envelope, before: Envelope): string[] {
  const brief = (json = "unset"): string => json.replace(/\s+/g, " ").replace(/^(.{80}).+/u, "$1…");
  const names = (of: keyof Envelope): string[] =>
    [...new Set([...before[of].keys(), ...now[of].keys()])].filter(
      (name) => now[of].get(name) !== before[of].get(name),
    );
  const tools = Object.groupBy(names("tools"), (name) =>
    !before.tools.has(name) ? "added" : now.tools.has(name) ? "redefined" : "withdrawn",
  );
  const changes = Object.entries(tools).map(([how, which]) => `Tools ${how}: ${which.join(", ")}.`);
  if (changes.length === 0 && [...now.tools.keys()].join() !== [...before.tools.keys()].join())
    changes.push("The tools are in another order.");
  return changes.concat(
    names("parameters").map(
      (name) => `${name} is ${brief(now.parameters.get(name))}, and was ${brief(before.parameters.get(name))}.`,
    ),
  );
}

export function EnvelopeView(props: { of: Envelope; routed: boolean; phrase: string }): JSX.Element {
  const { tools, parameters } = props.of;
  const holds = (text: string): boolean =>
    props.phrase !== "" && text.toLowerCase().includes(props.phrase.toLowerCase());
  return (
    <>
      {parameters.size > 0 && (
        <article class="message system">
          <header>
            <strong>Parameters</strong>
          </header>
          <Text text={[...parameters].map((pair) => pair.join(": ")).join("\n")} lines={4} code />
        </article>
      )}
      {tools.size > 0 && (
        <article class="message tools">
          <header>
            <strong>{plural(tools.size, "tool")}</strong>
            {props.routed && <span class="faint">picked from a larger catalogue</span>}
          </header>
          <div class="row">
            {[...tools].map(([name, json]) => (
              <details class="tool" open={holds(json)}>
                <summary class="code">{name}</summary>
                <Text text={json.replaceAll("\\n", "\n")} phrase={props.phrase} lines={30} code />
              </details>
            ))}
          </div>
        </article>
      )}
    </>
  );
}
