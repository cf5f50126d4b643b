import type { JSX } from "preact";

export const TERMS = {
  Fold: "When a conversation grows long, contextd stops sending its older messages whole. They stay stored.",
  Record: "What is sent in place of folded messages: quotations from them, and a list of what the tools did.",
  Gate: "The check, at each message of a user, of whether the reply could need their memories.",
  Page: "What a user has said of themselves, and what was done for them, quoted and dated.",
  Slot: "A part of a request with a budget of its own: system, tools, history, retrieved, guidance or task.",
  "Cache break": "A change to the start of a request. The provider then reads it again, at the full price.",
  Fallback: "A proxy call on which the client's own request went out, because the edited one could not.",
  "Second read": "A tool result that the model fetched again after a fold had left it out.",
};

export function Glossary(): JSX.Element {
  return (
    <details class="faint">
      <summary>What is a fold, the record or the gate?</summary>
      <dl>
        {Object.entries(TERMS).map(([term, meaning]) => (
          <>
            <dt>{term}</dt>
            <dd>{meaning}</dd>
          </>
        ))}
      </dl>
    </details>
  );
}
