# Closed syntax, and closed classes of words. What a sentence means is learned in retrieval/meaning. Patterns are RE2
# and ignore case; a cue is present when any of its patterns matches.
patterns:
  # A line of a log that must survive shortening.
  error_line:
    - error|exception|fatal|panic|traceback|\bfail|denied|refused|timed? ?out|segfault|assert|错误|失败|异常|超时

  figure:
    - \d|\b(?:three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|twenty|thirty|forty|fifty|hundred|thousand|million)(?:th)?\b
    - \b(?:(?:mon|tues|wednes|thurs|fri|satur|sun)days?|january|february|april|june|july|august|september|october|november|december)\b
    - '[一二两三四五六七八九十][十百千万]|十[一二三四五六七八九]|[二三四五六七八九十][点号月]|(?:周|星期)[一二三四五六日末]'
  # In a tool's result: something did not go through.
  failure_word:
    - \b(?:fail\w*|rejected|declined|denied|refused|unable|(?:could not|couldn't)|(?:did not|didn't) (?:go|work)|timed out)\b
    - 失败|被拒|拒绝|驳回|没能|未能|无法|没成功
  # It opens a letter.
  letterhead:
    - '^(?:(?:from|subject): |dear \w|-{3,} ?(?:forwarded|original)|发件人|主题[:：]|尊敬的)'
  slash_command:
    - ^/[\w:-]+$

  # These read the names of a tool's arguments, and the states of a todo list's items.
  content_argument:
    - ^(?:new|old)|^(?:contents?|text|file_?text|edits|patch|diff)$
  progress:
    - ^(?:pending|todo|open|not[ _-]started|in[ _-]progress|blocked|completed?|done|cancell?ed)$
  finished:
    - ^(?:completed?|done|cancell?ed|deleted)$
  # The name of a tag or a label, where it says that a program wrote what follows: output, or a notice of its own.
  output_label:
    - (?:^|[-_ ])(?:output|stdout|stderr|return_?code|exit[-_ ]code|observation|result|response)s?$
  notice_label:
    - (?:^|[-_])(?:reminder|notice|notification|caveat|warning|command|bash|system|hook|ide|environment|aborted)(?:$|[-_])
  # The line that ends a failed run of tests or a failed build.
  failed_total:
    - '\b[1-9]\d* (?:failed|failing|failures?|errors?)\b|^(?:FAIL|FAILED|npm ERR!|make.*\*\*\*|error:|fatal:|panic:)'

  # A word that can point at something said or shown before. Many do not, so this is only for where no miss will do.
  pointer:
    - \b(?:he|she|they|him|her|his|their|them|it|its|those|this|that|these|same|above|again|instead|other|another|else|more|too|former|latter|previous|earlier|the (?:first|second|third|last) one)\b
    - 他|她|它|这|那|该|此|刚才|上面|前面|同样|再|另|别的|其他|还有|第[一二三]个|继续

  # What may stand between two requests in one sentence. The request after it starts where the match ends.
  joiner:
    - '(?:[,;] +(?:(?:and|also|plus),? +)*| (?:and|plus),? +(?:also,? +)?)'
    - '[，；]\s*(?:(?:另外|此外|顺便|并且?|同时|以及)，?|还有，)*'
  leading_joiner:
    - ^(?:(?:(?:oh|and|also|plus|by the way|btw|additionally|one more thing)[,:]? +)|(?:另外|此外|顺便|同时)[，,]?|(?:还有|对了)[，,])+
  # The interjections of a correction, with more after them. What follows often looks like any other statement.
  interjection:
    - ^\W*(?:no|actually|wait|sorry|oops|i mean|or rather|correction)\b\W+\w
    - ^(?:不对|不，|哦不|等等|其实|我是说|抱歉，|不好意思，).
  condition:
    - \b(?:if|unless|otherwise|in that case|whether|either|or else)\b
    - 如果|要是|假如|除非|否则|不然|的话|或者
  earlier_time:
    - \b(?:last time|the other day|previously)\b|上次|上回|之前|以前|那次|那天|来着
  # These read a sentence that is known to be a request to forget. The first leaves only its subject.
  forget_wording:
    - \b(?:forg[eo]t\w*|remem\w+|memor\w+|delet\w+|eras\w+|wip\w+|scrub|remov\w+|drop|clear|discard|sav(?:e|ed|ing)|stor(?:e|ed|ing)|keep\w*|kept|retain\w*|log|records?|notes?|files?|profile|history)\b
    - \b(?:told|tell\w*|sa(?:id|y|ying)|mention\w*|shared|gave|wrote|talk\w*|know|stuff|things?|bit|part|business|earlier|ago|back|last|while|ever\w*|anything|whatever|conversation|chat|message|pl[sz]|u|ur|dont|like|want|rather|prefer|need|take|actually|oh|ok\w*|sorry|thanks)\b
    - 忘[了掉记]?|记[住着录下忆]?|删[了掉除]?|清[空除掉]|抹[去掉]|[拿去]掉|保[存留]|存[档下]|留着|[别不][要用]?[存留]|别|不[要用]|当我?没[说讲]过?|[跟和]你|告诉过?|[说提讲聊]过?的?|之前|以前|上[次回]|前[阵些][子天]|刚[才刚]?|关于|[这那][件个段些句条]?[事话]?[儿情]?|的事[儿情]?|内容|麻烦|帮我|全部|所有|一切|对话|聊天|[请把都吧]
  # The verbs of such a request, as they are said to a listener. With `forgetful`, they are about the speaker.
  tells_to_forget:
    - \bforget\b|\b(?:n'?o?t|dont|never|no need to|stop) (?:\w+ ){0,2}(?:rememb|sav|keep|stor|record|retain|log|memori|hold on)|n't (?:\w+ ){0,2}(?:rememb|sav|keep|stor|record|retain|log|memori|hold on)|\b(?:off|from) the record|\b(?:your|ur) (?:memory|brain|records|notes|files)|\b(?:i|you) never (?:said|told|heard)
    - 忘[掉了]|[别莫]\p{Han}{0,3}[记存留]|不[要用许能]\p{Han}{0,2}[记存留]|记忆|当我?没[说讲听]
  forgetful:
    - \b(?:i|we) (?:\w+ )?(?:forg|(?:do not|don'?t|can'?t) (?:\w+ )?rememb)|n'?o?t forget|(?:^|[^帮给替])我\p{Han}{0,2}忘|别忘|不记得
  what_comes_next:
    - \b(?:about to|going to|gonna|i'll|i will) (?:say|tell|ask|share|type|write)|\b(?:next|following) (?:thing|bit|part|message|question|one)|\bwhat (?:follows|comes next)|接下来|下面|下一[条句段]|[等待]一?[下会]
  this_conversation:
    - \b(?:this|today's|whole) (?:\w+ )?(?:conversation|convo|chat|session)|(?:这[次段个]|本次|今天的?)(?:对话|聊)
  all_about_me:
    - \b(?:everything|all) (?:\w+ ){0,3}about me\b|关于我的(?:所有|全部|一切)
  # It makes a sentence one about the work in hand, and not about its speaker.
  this_project:
    - \b(?:we|our|us|here|this|project|repo\w*|codebase|branch)\b|我们|咱|这[个里边]|项目|仓库|分支
  first_person:
    - \b(?:i|me|my|mine|we|our|us)\b|我|咱
  modal:
    - \b(?:must|should|shall|ha(?:s|ve) to|needs?|always|only|every\w*|any\w*|all|each|whatever|whenever|dont|cant)\b
    - '[须得要只都每总禁]|一律|始终|永远|以后|今后'
  negation:
    - \b(?:no|not|never|none|nor|neither|without|except|cannot)\b|n't
    - '[不没别无非勿未除]'
  # Has a negation's character, but asks.
  either_or:
    - 能不能|可不可以|是不是|有没有|要不要|行不行|好不好|在不在
  # A line of a program or of data.
  code:
    - '^(?: {4}|\t|\$ |>>> )|[{};]\s*$| (?:[=!<>+-]?=|===|=>|->|&&|\|\||\?\?) |::|\w\(\)|\|.*\|'
  tracking_parameter:
    - ^(?:utm_\w+|fbclid|gclid|gbraid|wbraid|dclid|msclkid|yclid|twclid|ttclid|igshid|mc_[ce]id|_ga|_gl|_hsenc|_hsmi|mkt_tok|spm|spm_id_from|scm|vd_source|share_(?:source|medium|token|from))=

  # The rest are for a system prompt. This one tells the time.
  clock:
    - \b\d{4}-\d\d-\d\d[T ]\d\d:\d\d
    - (?:\b(?:today|now|current (?:date|time)|timestamp)\b|今天|现在|当前(?:日期|时间)).{0,30}(?:\d{4}[-/年]\d\d?[-/月]\d|\d\d?/\d\d?/\d{4}|\w+ \d\d?, \d{4}|\d\d? \w+ 20\d\d|\d\d?:\d\d:\d\d|\b1\d{9}(?:\d{3})?\b)
  run_id:
    - \b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b
    - (?:\b(?:session|request|trace|conversation|user|customer)[ _-]?id|(?:会话|请求|用户|客户)\s*(?:id|编号))\s*[:=：]\s*[\w-]*\d
  example_start:
    - >-
      (?m:^)[# *<\[【-]*(?:(?:few-shot |some |here are (?:some |a few )?)?examples?(?: (?:\d+|conversations?|dialogues?))? *(?:[:：>\]]|[* ]*(?m:$))|(?:对话)?(?:示例|样例|范例|例子) *[\d一二三]* *(?:[:：】]|(?m:$)))
    - (?m:^)[ *-]*(?:user|human|customer|input|q|用户|顾客|问|输入) ?[:：].*\n[ *-]*(?:assistant|ai|agent|output|a|助手|客服|答|输出) ?[:：]
  tool_list_start:
    - ^[\s#*<]*(?:available (?:tools|functions)|tools?\s*[:>]|you (?:have access to|can use) (?:the following|these) (?:tools|functions)|可用的?工具|工具列表|你可以使用以下工具)
  task_start:
    - ^[\s#*]*(?:(?:current|user'?s?) (?:task|question|request|query)|task|当前任务|本次任务|用户的?(?:问题|请求)|任务)[*\s]*[:：]\s*\S

# Applied in order to what is left of a message without its code, quotations and links.
noise:
  - {from: '[!！]*([?？])[!?！？]{2,}|[!！]{2,}([?？])', to: '\1\2'}
  - {from: '(!)!{2,}|([！？。，～])[！～]+|([。，？])(?:。+|，+|？+)', to: '\1\2\3'}
  - {from: '(\.\.\.)\.+|(……)…+|(~)~{2,}', to: '\1\2\3'}
  - from: '(^|[.!?,;:] +|\n)(?:(?:[Uu]+m+|[Uu]+h+|[Ee]rm+|[Hh]mm+)(?:,|\.{2,}|…)? +|(?:[Yy]ou know|[Ll]ike|[Bb]asically|[Ww]ell|[Hh]onestly|[Ll]iterally), +)+'
    to: '\1'
  - {from: '([a-zI]) (?:(?:um{2,}|uh+),?|um,) ', to: '\1 '}
  - {from: '(^|[，。！？\s])(?:(?:嗯+|呃+|额+|那个|那啥|就是说|怎么说呢)[，,…]+|呃+)+', to: '\1'}
  - {from: '\n{3,}', to: "\n\n"}

# Ways of asking the same thing, applied in order to lower-case text.
rewordings:
  - {from: "\\b(?:can't|cannot)\\b", to: "can not"}
  - {from: "\\bwon't\\b", to: "will not"}
  - {from: "n't\\b", to: " not"}
  - {from: "'(?:s|re|m|ve|d|ll)\\b", to: ""}
  - {from: '\b(?:(?:can|could|would|will) you (?:please )?(?:tell|show) me|i (?:want|would like|need) to know)\b', to: ""}
  - {from: '\bwhich\b', to: what}
  - {from: '\bwhat (?:is |are |would be )?(?:the |a |some )*(?:best |good |easiest |easy )?ways? (?:to|of|for)\b', to: how}
  - {from: '\b(?:is there (?:a|any) way|what (?:can|should|do) (?:i|one|we|you) do|how) to\b', to: how}
  - {from: '\bhow (?:do|does|can|could|should|would|shall) (?:i|you|we|one|someone|a person|people)\b', to: how}
  - {from: '\bwhat (?:does|do) (.+) mean\b', to: 'what meaning \1'}
  - {from: '\bwhat is meant by\b', to: what meaning}
  - {from: '\b(?:could|may)( i| we)\b', to: 'can\1'}
  - {from: '\b(?:some|any)(?:one|body)\b', to: someone}
  - {from: '\bpurchas(?:e|ing)\b', to: buy}
  - {from: '\bfilm(s?)\b', to: 'movie\1'}
  - {from: '\bevery ?day\b', to: daily}
  - {from: '\b(?:best|good|top)\b', to: good}
  - {from: '\bversus\b', to: vs}
  - {from: '\bin (\w+ (?:minute|hour|day|week|month|year)s?)\b', to: 'after \1'}
  - {from: '请问|请教|问一下|我?想问|有?[谁人]知道|大家|各位|帮忙|帮我|告诉我|一下|谢谢|[你您]好|求助|到底|究竟', to: ""}
  - {from: '怎么回事|是?什么原因|为啥|为何', to: 为什么}
  - {from: '(?:怎么样?|怎样|如何)才能|怎样|如何|咋', to: 怎么}
  - {from: '啥|哪[些个种款]', to: 什么}
  - {from: '哪[里儿]|什么地方', to: 哪}
  - {from: '可以|能够', to: 能}
  - {from: '比较好|最好', to: 好}

words:
  # They make no difference to what a question asks.
  filler: >-
    a an the is are am be do does of some any please really actually exactly so just there that ever and in at for about
    i me very have has been being hi hello thanks
    的 了 吗 呢 啊 呀 吧 哦 嘛 啦 是 有 和 与 跟
  # One of these in only one of two questions makes them different.
  decisive: >-
    not no never none nor neither without except non anti un stop avoid prevent undo cancel only all
    what why how when where who whom whose on off up down out from before after over under above below until since
    more less least than first last next again back my your today tomorrow yesterday tonight
    zero two three four five six seven eight nine ten eleven twelve twenty hundred thousand million half double twice
    second third pm
  # Never search terms.
  stop: >-
    a about above after again all also am an and any are as at be because been before being below between both but by
    can could d did didn do does doesn doing don down during each few for from further had has have having he her here
    hers herself him himself his how i if in into is isn it its itself just ll m me more most my myself no nor not of
    off on once only or other our ours out over own re s same she should so some such t than that the their theirs them
    then there these they this those through to too under until up us ve very was wasn we were what when where which
    while who whom whose why will with would you your yours yourself please
    的 了 是 在 和 与 及 或 我 你 您 他 她 它 我们 你们 他们 她们 咱们 这 那 这个 那个 这些 那些 吗 呢 吧 啊 呀 哦 嗯 啦 呗 嘛 么
    什么 怎么 怎样 如何 哪 哪个 哪些 哪里 哪儿 谁 多少 为什么 就 都 也 还 又 很 有 被 把 给 对 从 到 为 以 而 着 过 个 一个 一下 请 来着
    我的 你的 他的 它的 的是 是在 是谁 都是 就是 也是 还是 之 其 于 地 得
