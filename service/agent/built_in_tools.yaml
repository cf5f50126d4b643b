# In the order of contextd.v1.BuiltInTool. These words are sent with every request, so they are few.
- name: find_tools
  description: Get more tools when none of those on offer can do the next step.
  parameters:
    type: object
    properties:
      query: {type: string, description: What the tool should do.}
    required: [query]
- name: expand_result
  description: 'Read what was left out where the text says "original: message N". Give lines, a JSON path or a phrase to find. With no message, find searches all earlier results.'
  parameters:
    type: object
    properties:
      message: {type: integer}
      first_line: {type: integer}
      last_line: {type: integer}
      json_path: {type: string}
      find: {type: string}
- name: search_memory
  description: Search earlier conversations with this user, by subject, exact words or dates.
  parameters:
    type: object
    properties:
      query: {type: string}
      words: {type: string, description: Must occur exactly.}
      from: {type: string, description: YYYY-MM-DD}
      to: {type: string}
      page: {type: integer}
- name: forget_memory
  description: When the user asks, keep something out of all later conversations. Give exact words from it, or its subject.
  parameters:
    type: object
    properties:
      words: {type: string}
      subject: {type: string}
