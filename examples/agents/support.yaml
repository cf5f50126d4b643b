# Served as the agent "support" by: contextd serve --agents_dir=examples/agents
profile: support
system: |
  You are the support agent of an outdoor equipment shop. Look things up before you answer, and quote order numbers
  and amounts exactly. Ask for confirmation before you change an order or move money. Keep replies short.
budget:
  history: 2500
tool_options:
  # Only these fields of its result reach the model. GetOriginal has the rest.
  search_products:
    fields: [results.sku, results.name, results.price, results.weight_g, results.fill, results.comfort_c]
  track_parcel:
    max_tokens: 300
