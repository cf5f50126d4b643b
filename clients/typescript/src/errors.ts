/** A call that failed. */
export class ContextdError extends Error {
  override name = "ContextdError";

  /** `code` is a gRPC status in lower case, such as "not_found". A server that does not answer is "unavailable". */
  constructor(
    readonly code: string,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}
