# How `contextd run` points each program at the proxy. The last entry is for any other program.
#
# settings: named groups of JSON, TOML or .env sources, strongest first. A source is a path, a path after ^ that is
#   sought in every folder above too, a $VARIABLE that holds JSON, a --flag that is given JSON or a file, or "-c" for
#   KEY=VALUE arguments.
# {a|b}: the first that is not empty of GROUP:dotted.key, $VARIABLE, a --flag's value and 'literal'. Inner braces come first.
# if, unless: such a text, which counts unless it is empty, 0 or false. With `is`, `if` must match that pattern,
#   and with `but` it must differ from that.
# cannot: the program is run without the proxy, and `why` is said.
# routes: each that applies. `was` is the base URL that would be used, and {url} the one to use. `each` repeats the
#   route for each {key} of an object. `keep` has variables that hold features on which a custom URL turns off: they
#   are set if the upstream is the model's maker and the user has not set them. `option` is given with -c. `merge` sets
#   one key in the JSON of a $VARIABLE, or in a copy of the file that a --flag names.
- name: Claude Code
  program: claude
  settings:
    own: [--settings, "{$CLAUDE_CONFIG_DIR|'~/.claude'}/settings.json"]
    fixed: [/etc/claude-code/managed-settings.json, .claude/settings.local.json, .claude/settings.json]
  cannot:
    - if: "{fixed:env.CLAUDE_CODE_USE_BEDROCK|own:env.CLAUDE_CODE_USE_BEDROCK|$CLAUDE_CODE_USE_BEDROCK}"
      why: it calls Amazon Bedrock
    - if: "{fixed:env.CLAUDE_CODE_USE_VERTEX|own:env.CLAUDE_CODE_USE_VERTEX|$CLAUDE_CODE_USE_VERTEX}"
      why: it calls Vertex AI
    - if: "{fixed:env.CLAUDE_CODE_USE_FOUNDRY|own:env.CLAUDE_CODE_USE_FOUNDRY|$CLAUDE_CODE_USE_FOUNDRY}"
      why: it calls Microsoft Foundry
    - if: "{$CLAUDE_CODE_USE_MANTLE|$CLAUDE_CODE_USE_ANTHROPIC_AWS|$CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD|$CLAUDE_CODE_USE_GATEWAY|$ANTHROPIC_UNIX_SOCKET}"
      why: it calls a cloud provider or a gateway of its own
    # A project's URL counts only once the user trusts that project.
    - if: "{fixed:env.ANTHROPIC_BASE_URL}"
      why: its project's or its managed settings fix its base URL
  routes:
    - was: "{own:env.ANTHROPIC_BASE_URL|$ANTHROPIC_BASE_URL|'https://api.anthropic.com'}"
      variables: {ANTHROPIC_BASE_URL: "{url}"}
      keep:
        ENABLE_TOOL_SEARCH: "true"
        CLAUDE_CODE_ENABLE_FINE_GRAINED_TOOL_STREAMING: "1"
        _CLAUDE_CODE_ASSUME_FIRST_PARTY_BASE_URL: "1" # For the larger window.
    # Its settings outrank its environment.
    - if: "{own:env.ANTHROPIC_BASE_URL}"
      was: "{own:env.ANTHROPIC_BASE_URL}"
      merge: {into: --settings, key: env.ANTHROPIC_BASE_URL, value: "{url}"}

- name: Codex
  program: codex
  settings:
    own: [-c, "{$CODEX_HOME|'~/.codex'}/{--profile|-p}.config.toml", "{$CODEX_HOME|'~/.codex'}/config.toml", /etc/codex/config.toml]
    fixed: [/etc/codex/managed_config.toml]
    login: ["{$CODEX_HOME|'~/.codex'}/auth.json"]
  cannot:
    - if: "{fixed:model_provider|fixed:openai_base_url}"
      why: its managed settings fix its provider
    - if: "{own:model_provider}"
      unless: "{own:model_providers.{own:model_provider}.base_url}"
      but: openai
      why: its provider has no base URL that can be changed
    - if: "{own:model_provider|'openai'} {own:openai_base_url|$CODEX_API_KEY|login:auth_mode|login:OPENAI_API_KEY|login:tokens.access_token}"
      is: openai (?:bedrock\w*|agentIdentity|personalAccessToken|)
      why: its login is not an API key or a ChatGPT account in auth.json
  routes:
    - if: "{own:model_providers.{own:model_provider}.base_url}"
      was: "{own:model_providers.{own:model_provider}.base_url}"
      option: model_providers.{own:model_provider}.base_url="{url}"
    # Remote compaction needs the provider to keep its name, and some tools need the path to keep its end.
    - if: "{own:model_provider|'openai'} {$CODEX_API_KEY|login:OPENAI_API_KEY}"
      is: openai .+
      was: "{own:openai_base_url|'https://api.openai.com/v1'}"
      option: openai_base_url="{url}"
    - if: "{own:model_provider|'openai'} {$CODEX_API_KEY|login:OPENAI_API_KEY}"
      is: "openai "
      was: "{own:openai_base_url|'https://chatgpt.com/backend-api/codex'}"
      option: openai_base_url="{url}"

- name: opencode
  program: opencode
  settings:
    own:
      - $OPENCODE_CONFIG_CONTENT
      - "{$OPENCODE_CONFIG_DIR}/opencode.json"
      - ^.opencode/opencode.jsonc
      - ^.opencode/opencode.json
      - ^opencode.jsonc
      - ^opencode.json
      - "{$OPENCODE_CONFIG}"
      - "{$XDG_CONFIG_HOME|'~/.config'}/opencode/opencode.jsonc"
      - "{$XDG_CONFIG_HOME|'~/.config'}/opencode/opencode.json"
      - "{$XDG_CONFIG_HOME|'~/.config'}/opencode/config.json"
  cannot:
    - if: "{--model|-m|own:model}"
      is: (?:opencode|github-copilot|amazon-bedrock|google-vertex)[\w-]*/.*
      why: its model's provider has no one base URL
  routes:
    - was: "{$ANTHROPIC_BASE_URL|'https://api.anthropic.com/v1'}"
      variables: {ANTHROPIC_BASE_URL: "{url}"}
    - was: "{$OPENAI_BASE_URL|'https://api.openai.com/v1'}"
      variables: {OPENAI_BASE_URL: "{url}"}
    - each: own:provider
      if: "{own:provider.{key}.options.baseURL}"
      is: "https?://[^{?]*"
      was: "{own:provider.{key}.options.baseURL}"
      merge: {into: $OPENCODE_CONFIG_CONTENT, key: "provider.{key}.options.baseURL", value: "{url}"}
  otherwise: It is proxied only for the providers anthropic and openai with an API key, and for those with a baseURL in its settings.

- name: Gemini CLI
  program: gemini
  settings:
    own:
      - "{$GEMINI_CLI_SYSTEM_SETTINGS_PATH|'/etc/gemini-cli/settings.json'}"
      - .gemini/settings.json
      - "{$GEMINI_CLI_HOME|'~'}/.gemini/settings.json"
      - "{$GEMINI_CLI_SYSTEM_DEFAULTS_PATH|'/etc/gemini-cli/system-defaults.json'}"
    files: [^.gemini/.env, ^.env, ~/.gemini/.env, ~/.env]
  cannot:
    - if: "{own:security.auth.selectedType}"
      is: oauth-personal|compute-default-credentials|cloud-shell
      why: it logs in with Google
    - if: "{own:security.auth.selectedType|$GOOGLE_GENAI_USE_VERTEXAI}"
      is: vertex-ai|true
      why: it calls Vertex AI
    # With a base URL and no kind of login chosen, it refuses to start.
    - unless: "{own:security.auth.selectedType}"
      why: its settings name no kind of login; choose the API key once, with /auth
    - if: "{files:GOOGLE_GEMINI_BASE_URL}"
      unless: "{$GOOGLE_GEMINI_BASE_URL}"
      why: a .env file sets its base URL
  routes:
    - was: "{$GOOGLE_GEMINI_BASE_URL|'https://generativelanguage.googleapis.com'}"
      variables: {GOOGLE_GEMINI_BASE_URL: "{url}"}

- routes:
    - was: "{$ANTHROPIC_BASE_URL|'https://api.anthropic.com'}"
      variables: {ANTHROPIC_BASE_URL: "{url}"}
    - was: "{$OPENAI_BASE_URL|'https://api.openai.com/v1'}"
      variables: {OPENAI_BASE_URL: "{url}"}
    - was: "{$GOOGLE_GEMINI_BASE_URL|'https://generativelanguage.googleapis.com'}"
      variables: {GOOGLE_GEMINI_BASE_URL: "{url}"}
  otherwise: It must take its base URL from OPENAI_BASE_URL, ANTHROPIC_BASE_URL or GOOGLE_GEMINI_BASE_URL.
