import type { AssembleContextResponse } from "./gen/contextd/v1/assemble.js";

/** The next request for the model. `reply` has the counts, warnings and omissions. */
export class Context<Request = Record<string, unknown>> {
  constructor(
    readonly reply: AssembleContextResponse,
    readonly model: string,
  ) {}

  /** The provider's HTTP body. */
  get body(): Record<string, unknown> {
    return JSON.parse(this.reply.requestJson);
  }

  /** The parameters for the provider's SDK, as in `create(context.request)`. */
  get request(): Request {
    return this.#forSdk(this.reply.requestJson);
  }

  /** The same for a summary by the agent's own model, if one is due. A session's `summarise` sends it for you. */
  get summaryRequest(): Request | undefined {
    const wanted = this.reply.summaryRequest?.requestJson;
    return wanted ? this.#forSdk(wanted) : undefined;
  }

  /** If it is set, give it to the user and do not call the model. */
  get cachedAnswer(): string | undefined {
    return this.reply.cachedAnswer?.text;
  }

  slotTable(): string {
    const rows = this.reply.slots.map(({ slot, tokens, budget }) => [
      slot.slice("SLOT_".length).toLowerCase(),
      tokens,
      budget,
    ]);
    return [["slot", "tokens", "budget"], ...rows]
      .map((row) => row.map((cell, at) => (at === 0 ? String(cell).padEnd(10) : String(cell).padStart(7))).join(""))
      .join("\n");
  }

  #forSdk(json: string): Request {
    const body = JSON.parse(json);
    // Google's SDK takes all but the contents as one flat config.
    const { contents, generationConfig, ...config } = body;
    return contents ? ({ model: this.model, contents, config: { ...config, ...generationConfig } } as Request) : body;
  }
}
