# The tools that MCP offers. None takes a user: the connection fixes that.
- name: search_memory
  description: Search what the user said in earlier conversations, and the facts stated about them. Best matches first.
  inputSchema:
    type: object
    properties: {query: {type: string}, limit: {type: integer, description: Default 10.}}
    required: [query]
  annotations: {readOnlyHint: true}
- name: remember
  description: State a fact about the user, to be recalled in later conversations.
  inputSchema:
    type: object
    properties:
      text: {type: string}
      key: {type: string, description: 'What the fact is about, such as "city". It supersedes the last one with this key.'}
    required: [text]
  annotations: {destructiveHint: false}
- name: forget
  description: Delete one memory.
  inputSchema:
    type: object
    properties: {memory_id: {type: string, description: As search_memory or remember gave it.}}
    required: [memory_id]
  annotations: {destructiveHint: true}
- name: forget_subject
  description: When the user asks, keep what they said of something, and the replies that repeat it, out of all later recall.
  inputSchema:
    type: object
    properties:
      subject: {type: string, description: 'Such as "my debts". Give this or words.'}
      words: {type: string, description: Exact words. Every memory that holds them is taken.}
      preview: {type: boolean, description: Only list what would be taken.}
  annotations: {destructiveHint: false}
- name: read_page
  description: Read all that the user has said of themselves and what was done for them, oldest first.
  inputSchema: {type: object, properties: {}}
  annotations: {readOnlyHint: true}
- name: search_knowledge
  description: Search the knowledge documents. Best passages first.
  inputSchema:
    type: object
    properties:
      query: {type: string}
      collection: {type: string, description: Leave it out to search the first 16.}
      limit: {type: integer, description: Default 5.}
    required: [query]
  annotations: {readOnlyHint: true}
- name: read_original
  description: Read a whole message of one of the user's sessions, or the lines of it that hold a phrase.
  inputSchema:
    type: object
    properties:
      session_id: {type: string}
      sequence: {type: integer, description: The message's number.}
      find: {type: string}
    required: [session_id, sequence]
  annotations: {readOnlyHint: true}
