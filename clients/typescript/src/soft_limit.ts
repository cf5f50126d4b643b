import type { Context } from "./context.js";
import type { AssembleOptions } from "./session.js";

const LIMITS = ["max_tokens", "max_completion_tokens", "max_output_tokens"];

/**
 * Watches a streamed reply for the agent's soft limit. Feed it each piece. When it says so, close the stream, and
 * stream the ending from `session.assemble([], limit.wrapUp())`, with the first call's inline `agent` if it had one.
 * Without `count`, a piece is taken for one token.
 */
export class SoftLimit {
  text = "";
  tokens = 0;

  constructor(
    private readonly context: Context<unknown>,
    private readonly count: (piece: string) => number = () => 1,
  ) {}

  /** Always false for an agent with no soft limit. */
  reached(piece?: string | null): boolean {
    if (piece) {
      this.text += piece;
      this.tokens += this.count(piece);
    }
    const soft = this.context.reply.softLimit?.softTokens ?? 0;
    return soft > 0 && this.tokens >= soft;
  }

  /** The options that store `text` as interrupted, and ask for an ending within the hard limit. */
  wrapUp(): AssembleOptions {
    const { softTokens = 0, hardTokens = 0, message } = this.context.reply.softLimit ?? {};
    const left = hardTokens - softTokens;
    const limit = LIMITS.find((name) => name in this.context.body);
    return {
      turn: { messages: [{ role: "ROLE_ASSISTANT", parts: [{ text: this.text }], interrupted: true }] },
      task: message,
      params: limit ? { [limit]: left } : { generationConfig: { maxOutputTokens: left } },
    };
  }
}
