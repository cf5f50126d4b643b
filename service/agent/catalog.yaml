# The built-in profiles and models, as contextd.v1.Catalog. --catalog_file has the same shape and is laid over this.
profiles:
  default:
    budget: {system: 800, tools: 1500, history: 4000, retrieved: 1500, task: 500, output: 3000, guidance: 400}
    output_reserves: {short_answer: 500, structured: 1500, long_form: 4000}
    history:
      retention: RETENTION_ROLLING
      max_summaries: 20
      max_raw_turns: 0
      max_raw_tokens: 0
      verbatim_results: false
    retrieval: {max_memories: 0, max_passages: 3, passage_tokens: 300}
    max_tools: 0
  auto:
    automatic: true
    offers_all_tools: true
    budget: {output: 16000}
    history: {verbatim_results: true}
  support:
    max_tools: 8
    budget: {system: 800, tools: 1000, history: 3000, retrieved: 1500, task: 500, output: 1000}
  code:
    budget: {system: 1000, tools: 2000, history: 5000, retrieved: 2000, task: 500, output: 4000}
    history: {verbatim_results: true}
  code-large:
    offers_all_tools: true
    budget: {system: 1000, tools: 2000, history: 32000, retrieved: 2000, task: 500, output: 4000}
    history: {verbatim_results: true}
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

# Only what model_table.json lacks: families, retired models, tokenizers and rules. An entry builds on the model that it
# is like, which comes before it, and then on its own row there. Overheads are measured against recorded bills.
models:
  default:
    window: 32000
    max_output: 8192
    tokenizer: o200k_base
    token_scale: 1.25
    min_cached_tokens: 1024
    output_field: max_tokens
    sends_reasoning: false
    window_varies: true
    schema_support: SCHEMA_SUPPORT_NATIVE
    overhead: {request: 3, message: 4, reply: 0, tools: 100, tools_with_system: 100, call: 12, parallel_call: 9}
    image: {base: 85, tile: 170, patch: 0, patch_pixels: 32, most_patches: 1536}
    cache: {seconds: 0, key: false, breakpoints: false, read_price: 0.5, write_price: 1, long_write_price: 1}
  gpt-4o:
    maker: MAKER_OPENAI
    window_varies: false
    token_scale: 1
    output_field: max_completion_tokens
    overhead: {tools: 16, tools_with_system: 12, call: 5}
    cache: {seconds: 3600, key: true}  # It lasts minutes as a rule, and an hour at most.
  chatgpt-4o: {like: gpt-4o}
  gpt-4o-mini: {like: gpt-4o, image: {base: 2833, tile: 5667}}
  gpt-4.1: {like: gpt-4o}
  gpt-4.1-mini: {like: gpt-4.1, image: {patch: 1.62}}
  gpt-4.1-nano: {like: gpt-4.1, image: {patch: 2.46}}
  gpt-4.5: {like: gpt-4o}
  gpt-4:
    like: gpt-4o
    tokenizer: cl100k_base
    min_cached_tokens: 0
    schema_support: SCHEMA_SUPPORT_NONE
    overhead: {tools: 17}
  gpt-4-32k: {like: gpt-4, window: 32768}
  gpt-4-turbo: {like: gpt-4, schema_support: SCHEMA_SUPPORT_JSON_MODE}
  gpt-4-1106: {like: gpt-4-turbo}
  gpt-4-0125: {like: gpt-4-turbo}
  gpt-3.5-turbo: {like: gpt-4, schema_support: SCHEMA_SUPPORT_JSON_MODE}
  o1: {like: gpt-4o, overhead: {request: 2}, image: {base: 75, tile: 150}}
  o1-mini: {like: o1, window: 128000, max_output: 65536, schema_support: SCHEMA_SUPPORT_NONE, overhead: {request: 10}}
  o3: {like: o1}
  o4-mini: {like: o3, image: {patch: 1.72}}
  gpt-5:
    like: gpt-4o
    overhead: {request: 2, reply: 2, tools: 97, tools_with_system: 96, call: 12, parallel_call: 6}
    image: {base: 70, tile: 140}
  gpt-5-mini: {like: gpt-5, image: {patch: 1.62}}
  gpt-5-nano: {like: gpt-5, image: {patch: 2.46}}
  gpt-5.4: {like: gpt-5, searches_tools: true}
  gpt-5.4-nano: {like: gpt-5}
  gpt-5.5: {like: gpt-5.4, cache: {seconds: 86400}}
  gpt-5.6: {like: gpt-5.4, cache: {seconds: 1800, breakpoints: true}}
  gpt-6: {like: gpt-5.6}

  # Claude's tokenizer is not public, and its newer one gives about a third more. An unlisted model is taken to be new.
  claude:
    maker: MAKER_ANTHROPIC
    window_varies: false
    window: 200000
    max_output: 32000
    tokenizer: cl100k_base
    token_scale: 1.55
    binds_reasoning: true
    searches_tools: true
    overhead:
      {request: 6, message: 4, tools: 500, tools_with_system: 500, call: 53, parallel_call: 0, json_scale: 1.3,
       forced_call: 95, thinking: 30, schema: 130}
    image: {patch: 1, patch_pixels: 28, most_patches: 4784}
    cache: {seconds: 300, read_price: 0.1, write_price: 1.25, long_write_price: 2}
  # Thinking is bound to its prefix from Fable 5.1 and the 5.5 models on.
  claude-opus-5: {like: claude, binds_reasoning: false}
  claude-opus-5-5: {like: claude}
  claude-sonnet-5: {like: claude, binds_reasoning: false}
  claude-sonnet-5-5: {like: claude}
  claude-opus-4:
    like: claude
    token_scale: 1.2
    takes_prefill: true
    binds_reasoning: false
    overhead: {json_scale: 1.5}
    image: {most_patches: 1568}
  claude-sonnet-4: {like: claude-opus-4, window_varies: true}  # A beta header gives it a million.
  claude-haiku-4: {like: claude-opus-4, min_cached_tokens: 4096}
  claude-opus-4-5: {like: claude-haiku-4}
  claude-opus-4-6: {like: claude-haiku-4}
  claude-opus-4-7: {like: claude, binds_reasoning: false}
  claude-opus-4-8: {like: claude, binds_reasoning: false}
  claude-3: {like: claude-opus-4, max_output: 4096, schema_support: SCHEMA_SUPPORT_NONE, searches_tools: false}
  claude-3-5: {like: claude-3, max_output: 8192}
  claude-3-7-sonnet: {like: claude-3, max_output: 32000}

  gemini:
    window_varies: false
    thinks: true
    window: 1000000
    max_output: 65536
    min_cached_tokens: 4096
    signs_calls: true
    overhead: {json_scale: 1}
    image: {base: 1120, tile: 0}
    cache: {read_price: 0.1}
  gemini-2: {like: gemini, min_cached_tokens: 2048, signs_calls: false, image: {base: 258, tile: 258}}
  gemini-2.0: {like: gemini-2, max_output: 8192, thinks: false}
  gemini-1: {like: gemini-2.0}

  # Their tokenizers are public: name the file in `tokenizer` for closer counts.
  deepseek:
    window: 128000
    min_cached_tokens: 64
    sends_reasoning: true
    schema_support: SCHEMA_SUPPORT_JSON_MODE
    overhead: {json_scale: 1}
    cache: {read_price: 0.03}
  qwen: {overhead: {message: 5, call: 30, json_scale: 1.3}, image: {patch: 1, patch_pixels: 28, most_patches: 16384}}
  qwen2: {like: qwen}
  qwen3: {like: qwen}
  qwq: {like: qwen}
  llama: {like: qwen, token_scale: 1.4, overhead: {request: 30}}
  llama3: {like: llama}
  meta-llama: {like: llama}
  mistral: {maker: MAKER_MISTRAL}
  open-mistral: {like: mistral}
  magistral: {like: mistral}
  ministral: {like: mistral}
  codestral: {like: mistral}
  devstral: {like: mistral}
  pixtral: {like: mistral}
