// An agent on the Vercel AI SDK. Its only line about contextd is the base URL.
import { createOpenAI } from "@ai-sdk/openai";
import { stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const openai = createOpenAI({ baseURL: process.env.OPENAI_BASE_URL ?? "http://127.0.0.1:8787/openai/v1" });

const result = streamText({
  model: openai("gpt-5.6"),
  // Otherwise the SDK refers to items that OpenAI has stored, and such a request passes through unfolded.
  providerOptions: { openai: { store: false } },
  prompt: "Count every shelf.",
  tools: {
    get_stock: tool({
      description: "Looks up how many of an item are in stock.",
      inputSchema: z.object({ item: z.string() }),
      execute: ({ item }) => Array.from({ length: 400 }, (_, n) => `Shelf ${item} holds a crate of kind ${n}.`).join(" "),
    }),
  },
  stopWhen: stepCountIs(40),
});
console.log(await result.text);
