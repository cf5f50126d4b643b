# The built-in profiles and models, as contextd.v1.Catalog. --catalog_file has the same shape and is laid over this.
profiles:
  default:
    budget: {system: 800, tools: 1500, history: 4000, retrieved: 1500, task: 500, output: 3000, guidance: 400}
    output_reserves: {short_answer: 500, structured: 1500, long_form: 4000}
    history:
      retention: RETENTION_ROLLING
      summaries_tokens: 500
      summary_tokens: 250
      max_summaries: 20
      entities_tokens: 600
      max_raw_turns: 0
      max_raw_tokens: 0
      verbatim_results: false
    retrieval: {max_memories: 0, max_passages: 3, passage_tokens: 300}
    max_tools: 0
  support:
    max_tools: 8
    budget: {system: 800, tools: 1000, history: 3000, retrieved: 1500, task: 500, output: 1000}
  code:
    budget: {system: 1000, tools: 2000, history: 5000, retrieved: 2000, task: 500, output: 4000}
    history: {verbatim_results: true, entities_tokens: 1500}
  code-large:
    budget: {system: 1000, tools: 2000, history: 32000, retrieved: 2000, task: 500, output: 4000}
    history: {verbatim_results: true, entities_tokens: 1500}
  analysis:
    budget: {system: 800, tools: 1500, history: 4000, retrieved: 3000, task: 500, output: 3000}
  writing:
    budget: {system: 1200, tools: 500, history: 2000, retrieved: 2000, task: 500, output: 5000}
  multi-agent:
    budget: {system: 600, tools: 1000, history: 2000, retrieved: 1000, task: 500, output: 2000}
  layered:
    max_tools: 8
    budget: {system: 400, tools: 1200, history: 8600, retrieved: 600, task: 800, output: 1280}
    history:
      retention: RETENTION_SEGMENTED
      summaries_tokens: 5000
      summary_tokens: 300
      max_raw_turns: 6
      max_raw_tokens: 3600
    retrieval: {max_memories: 5, max_passages: 5, passage_tokens: 150}

# A model comes after the one it is like. Overheads are measured against what OpenAI billed for recorded requests.
models:
  default:
    window: 32000
    max_output: 8192
    tokenizer: o200k_base
    token_scale: 1.25
    min_cached_tokens: 1024
    output_field: max_tokens
    sends_reasoning: false
    schema_support: SCHEMA_SUPPORT_NATIVE
    overhead: {request: 3, message: 4, reply: 0, tools: 100, tools_with_system: 100, call: 12, parallel_call: 9}
    image: {base: 85, tile: 170, patch: 0}
  gpt-4o:
    window: 128000
    max_output: 16384
    token_scale: 1
    output_field: max_completion_tokens
    overhead: {tools: 16, tools_with_system: 12, call: 5}
  chatgpt-4o: {like: gpt-4o}
  gpt-4o-mini: {like: gpt-4o, image: {base: 2833, tile: 5667}}
  gpt-4.1: {like: gpt-4o, window: 1047576, max_output: 32768}
  gpt-4.1-mini: {like: gpt-4.1, image: {patch: 1.62}}
  gpt-4.1-nano: {like: gpt-4.1, image: {patch: 2.46}}
  gpt-4.5: {like: gpt-4o}
  gpt-4:
    like: gpt-4o
    window: 8192
    max_output: 4096
    tokenizer: cl100k_base
    min_cached_tokens: 0
    schema_support: SCHEMA_SUPPORT_NONE
    overhead: {tools: 17}
  gpt-4-32k: {like: gpt-4, window: 32768}
  gpt-4-turbo: {like: gpt-4, window: 128000, schema_support: SCHEMA_SUPPORT_JSON_MODE}
  gpt-4-1106: {like: gpt-4-turbo}
  gpt-4-0125: {like: gpt-4-turbo}
  gpt-3.5-turbo: {like: gpt-4, window: 16385, schema_support: SCHEMA_SUPPORT_JSON_MODE}
  o1: {like: gpt-4o, window: 200000, max_output: 100000, overhead: {request: 2}, image: {base: 75, tile: 150}}
  o1-mini: {like: o1, window: 128000, max_output: 65536, schema_support: SCHEMA_SUPPORT_NONE, overhead: {request: 10}}
  o3: {like: o1}
  o4-mini: {like: o1, image: {patch: 1.72}}
  gpt-5:
    like: gpt-4o
    window: 272000  # Its limit on input, which is below its window less any output.
    max_output: 128000
    overhead: {request: 2, reply: 2, tools: 97, tools_with_system: 96, call: 12, parallel_call: 6}
    image: {base: 70, tile: 140}
  gpt-5-mini: {like: gpt-5, image: {patch: 1.62}}
  gpt-5-nano: {like: gpt-5, image: {patch: 2.46}}
  claude: {window: 200000, max_output: 32000, token_scale: 1.6, overhead: {tools: 550, tools_with_system: 550, call: 50}}
  gemini: {window: 1000000, max_output: 65536, min_cached_tokens: 4096}
  deepseek: {window: 128000, min_cached_tokens: 64, sends_reasoning: true, schema_support: SCHEMA_SUPPORT_JSON_MODE}
