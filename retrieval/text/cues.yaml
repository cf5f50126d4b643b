# Words and patterns that say what a piece of text is for. Patterns are RE2 and ignore case; a cue is present when any
# of its patterns matches.
patterns:
  # The whole message needs no memory.
  small_talk:
    - >-
      ^(?:[\s\pP\pS]*(?:hi|hello|hey|thanks?|thank you|thx|ok|okay|sure|yes|yeah|yep|no|nope|great|cool|nice|good|fine|perfect|awesome|got it|i see|bye|goodbye|see you|cheers|please|there|so much|very much|a lot|morning|night|evening|all right|alright|sounds|go ahead|go on|continue|how are you|that'?s all|lol|haha|你好|您好|嗨|谢谢你?|多谢|感谢|好的?|行|可以|嗯|恩|哦|噢|对|是的|明白|知道|了解|收到|再见|拜拜|没问题|没事|不客气|早上好|晚安|继续|哈|了|啦|啊|呀|吧))*[\s\pP\pS]*$
  # It refers to an earlier conversation.
  recall:
    - \b(?:last (?:time|chat|session|conversation)|the other day|previously|remind me (?:what|which|who|where|when|how|of))\b
    - \b(?:do|did|can|don'?t) you (?:still )?(?:remember|recall)\b
    - \b(?:i|we|you) (?:once |already |have |had )?(?:told|mentioned|said|discussed|talked|decided|agreed|recommended|suggested)\b
    - \b(?:did|have) (?:i|we|you) (?:ever )?(?:tell|told|mention|say|said|discuss|talk|decide|agree|recommend|suggest)
    - \bwhat (?:did|have|were|was) (?:i|we)\b
    - 我们?.{0,8}[做聊说谈干买去吃]了(?:些?什么|啥|哪)|来着
    - 之前|上次|上回|以前|先前|那次|那天|记得吗|还记得|记不记得|(?:说|提|聊|讲|问|推荐)(?:到)?过|我们(?:讨论|决定|商量)
  # It asks what the latest conversation was about.
  last_session:
    - \b(?:talk|discuss|chat|spe?a?o?k|say|said|le[af]\w+ off|work|doing|cover)\w*\b.{0,40}\b(?:last time|(?:last|previous) (?:chat|session|conversation))
    - \b(?:last time|(?:last|previous) (?:chat|session|conversation))\b.{0,30}\b(?:about|talk|discuss)|\bwhere (?:did|had) we (?:leave off|got to|stop)|\b(?:recap|summari[sz]e) (?:of )?our (?:last|previous)
    - (?:上一?次|上回).{0,6}(?:[聊说說谈談讲講]|讨论|討論|对话|對話).{0,4}(?:什么|什麼|啥|哪|内容|內容)
  # It is in the first person.
  personal:
    - \b(?:i|i'm|i've|me|my|mine|we|our|us)\b
    - 我|咱
  # It leans on the turn before it.
  follow_up:
    - ^\W*(?:and|but|also|what about|how about|why|then)\b
    - \b(?:he|she|they|him|her|his|their|them|it|its|that one|those)\b
    - ^(?:那|还有|然后)|呢[？?]?$|[他她它]|那[个家里儿]
  question:
    - '[?？]\W*$'
    - (?:吗|呢|么)\W*$|要不要|能不能|可不可以|是不是|有没有
  request:
    - \b(?:i(?:'d| would) like|(?:i|we) (?:want|need)|i'm (?:looking|trying)|help me|(?:can|could|would) you|please|let's|how (?:do|can))\b
    - ^(?:add|build|fix|find|write|create|make|implement|change|update|book|cancel|plan)\b
    - 帮我|我想|我要|请|需要|麻烦|给我|怎么
  # A standing rule.
  firm_rule:
    - (?:^|[,;:—–-] |\b(?:please|and|but|you|also|we) )(?:never|always)\b
    - \b(?:must not|mustn'?t|(?:should|must|shall|can|will) (?:never|always)|under no circumstances|not allowed to|forbidden|from now on|at all times|allergic to)\b
    - ^\W*(?:rule|constraint|important|requirement)s?\s*:|^(?:reply|respond|answer|speak|write) (?:only )?(?:to me )?in \w+
    - 禁止|严禁|不许|不准|不得[^不了]|不允许|千万(?:别|不)|绝对?不|永远(?:不|别|都)|始终|一律|从现在(?:开始|起)|以后都|过敏|[请只]用\p{Han}{1,2}[文语](?:回|交流)
  soft_rule:
    - (?:^|[,;:—–-] |\b(?:please|and|but|just|also) )(?:do not|don'?t|avoid|make sure|only use|use only|no more than)\b
    - \b(?:must|shouldn'?t|should not|(?:cannot|can'?t) (?:exceed|eat|have|use|go over))\b
    - 不要|不能|不可以|务必|必须|一定要|只能|不超过|(?:^|[，,；、\s请也就可])别[^的人墅处]
  # Worded like a rule, but not one.
  not_a_rule:
    - >-
      \b(?:never ?mind|don'?t (?:worry|know|think|care|mind|forget to|bother)|(?:i|we)(?: have|'ve)? never \w+ed|must (?:be (?:a|the)|have been))\b
    - 不要紧|别客气|别忘了|别担心
  pleasantry:
    - \b(?:anything else|let me know|feel free|(?:that(?:'s| is| will be| would be)|it's) (?:all|it|everything)|you'?re welcome|have a (?:good|great|nice|wonderful)|thank(?:s| you)|happy to help|sorry|apologi[sz]e)\b
    - 不客气|不用谢|谢谢|感谢|祝您|祝你|还有什么|还需要.{0,4}其他|抱歉
  # A line of a log that must survive shortening.
  error_line:
    - error|exception|fatal|panic|traceback|\bfail|denied|refused|timed? ?out|segfault|assert|错误|失败|异常|超时

  # These rank a person's sentences when a fold cannot keep them all. See memory/summary/quote/telling.cc.
  addresses:
    - \b(?:you|your|please|(?:give|tell|show|send|ask|warn|call) me)\b
    - 你|您|请|[给帮替跟问]我
  obliges:
    - \b(?:must|needs?|has to|have to|should|only|can'?t|cannot|don'?t|do not|never|no|nothing|none|out of|off)\b
    - '[总都就也还]得|得[按把先用说给在有]|只[能有剩用要]|别[^人的]|不[能要许准行]|必须|务必|没法|严禁|禁止'
  generalises:
    - \b(?:any(?:thing|where|one)?|every(?:thing)?|each|whenever|whatever|always|from (?:now|here) on|going forward|in future)\b
    - 每|都|一律|往后|以后|今后|凡是|任何|不管|无论|所有
  of_oneself:
    - \b(?:allerg\w+|intoleran\w+|i(?:'m| am) (?:a|an|not)|i (?:\w+ )?(?:prefer|hate|dislike|avoid|live|work)|my (?:\w+ ){1,2}is)\b
    - 过敏|我(?:是个?|住|不吃|不喝|讨厌|喜欢|习惯|天生)|我的\p{Han}{1,4}是
  figure:
    - \d|\b(?:three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|twenty|thirty|forty|fifty|hundred|thousand|million)(?:th)?\b
    - \b(?:(?:mon|tues|wednes|thurs|fri|satur|sun)days?|january|february|april|june|july|august|september|october|november|december)\b
    - '[一二两三四五六七八九十][十百千万]|十[一二三四五六七八九]|[二三四五六七八九十][点号月]|(?:周|星期)[一二三四五六日末]'
  amends:
    - (?:^|[^r] )now\b|\b(?:instead|actually|after all|really only|no longer|any ?more|changed?|moved|turns out|make (?:it|that)|go ahead|again)\b
    - \b(?:correct(?:ion|ed)|wrong|mistake|meant|scra(?:p|tch)|forget|ignore|never ?mind|cancel\w*|switch\w*|update[ds]?|sorry|wait|hang on)\b
    - 改|换|重新|其实|实际|不再|用不着|不用再|算了|原先|先前|现在|取消|作废|更正|[说记算量看弄]错|不对|可以了
  decides:
    - \b(?:decided?|decision|agreed?|settled on|let'?s|go(?:ing)? with|cho(?:se|ose)|opt(?:ed)? for|approved|signed|booked|paid)\b
    - 决定|确定|敲定|同意|就(?:用|选|定|按|去|要|叫|住|它|他|这)|选择|采用|定[在了下]|[签订]了
  to_note:
    - \b(?:to-?do|action item|remind me (?:to|about)|remember (?:to|that)|don'?t forget|make a note|note (?:that|down)|still (?:need|needs|have|has) to)\b
    - 待办|别忘了|提醒我|记一下|记下|记住|还需要
  gives_reason:
    - '[,;] (?:so|because|since|as) |所以|因为'
  narrates:
    - \b(?:he|she|they|was|were|had|said|went|came|yesterday|(?:i|we) (?:\w+ed|got|saw|spent|took))\b
    - 他|她|昨|那时|当年|小时候
  # People who type fast leave the question mark out.
  asks:
    - '[?？]\W*$|(?:吗|呢|么)\W*$|要不要|能不能|可不可以|是不是|有没有|怎么|咋|多少|多久|啥(?:区别|建议|意思)'
    - ^(?:\w{1,4}[.,] |(?:and|so|ok|also) )?(?:how|what|which|why|who|(?:is|are|does|did|can|could|should|will|would) \w+|do (?:i|we|you|they|those))\b
  one_off:
    - \b(?:this (?:time|once)|just once|for (?:this one|today))\b
    - 这次|这回|这一次|本次
  # In an assistant's report of a result: something did not go through.
  setback:
    - \b(?:fail\w*|rejected|declined|denied|refused|unable|(?:could not|couldn't)|(?:did not|didn't) (?:go|work)|timed out)\b
    - 失败|被拒|拒绝|驳回|没能|未能|无法|没成功
  # It opens as an answer does.
  answers:
    - ^\W*(?:yes|yeah|yep|yup|no|nope|nah|ok|okay|sure|fine|correct|right|exactly|neither|both|either|pass|skip|not|please do|go ahead|do it|that|those|it|sounds|absolutely|definitely)\b
    - \b(?:the (?:first|second|third|last|other) one|former|latter)\b
    - ^(?:好|行|可以|对|是|嗯|要|不|别|没|算了|都|就|那就|那个|这个|第[一二三四]个)|不要|不用|算了
  # It accepts or refuses something that need not have been put as a question.
  answers_proposal:
    - ^\W*(?:(?:ok|okay|yes|yeah|sure)\W+)?(?:no|nope|nah|pass|skip|not (?:that|now|for)|please do|go ahead|do (?:it|that)|let'?s do)\b
    - ^(?:不[，。用要行了]|不$|算了|别|就这么|就按|那就这)
  # It opens by taking back the sentence before it, or by leaning on it.
  takes_back:
    - ^\W*(?:no|actually|wait|sorry|oops|scratch|i mean|or rather|correction|unless|except|just kidding|make (?:it|that))\b
    - ^(?:不对|不，|哦不|等等|其实|我是说|除非|改成|算了)
  leans_back:
    - ^\W*(?:he|she|they|his|her|their|it|its|that|this|those|these|use)\b
    - ^(?:[他她它]|这|那[个是些])
  # A line that ends in a colon and says this announces someone else's text. The next opens a letter.
  paste_intro:
    - \b(?:e?-?mail|message|letter|note|document|article|text|page|post|review|log|output|wrote|says?|said|sent|got|pasted?|summari[sz]e|translate)\b
    - 邮件|消息|短信|来信|文章|文档|原文|通知|日志|输出|写道|发来|收到|总结|翻译
  letterhead:
    - '^(?:(?:from|subject): |dear \w|-{3,} ?(?:forwarded|original)|发件人|主题[:：]|尊敬的)'
  slash_command:
    - ^/[\w:-]+$

  # These read the names of tools and of their arguments, and the states of a todo list's items.
  reading_tool:
    - (?:^|__|[.:])(?:get|list|search|find|read|look|view|fetch|query|check|show|describe|calculate|track)
  changing_tool:
    - add|apply|approve|assign|book|buy|cancel|change|charge|close|commit|create|delete|deploy|edit|grant|insert|issue|merge|modify|move|order|pay|post|publish|refund|remove|rename|replace|reserve|return|save|schedule|send|(?:^|_)set|submit|transfer|update|upload|write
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

  # It points at something said or shown before, though it may be long.
  points_back:
    - \b(?:this|that|these|same|above|again|instead|other|another|else|more|too|former|latter|previous|earlier|the (?:first|second|third|last) one)\b
    - 这|那|该|此|刚才|上面|前面|同样|再|另|别的|其他|还有|第[一二三]个|继续

  # It opens as a request or a question does.
  command:
    - ^(?:(?:also|then|please|just|now),? )*(?:add|arrange|book|buy|calculate|call|cancel|change|check|close|compare|confirm|convert|create|delete|draft|email|explain|find|fix|get|give|help|let me|list|look|make|move|open|order|pay|play|print|refund|remind|remove|renew|reserve|reset|return|run|schedule|search|send|set|show|summari[sz]e|tell|text|track|transfer|translate|turn|update|write)\b
    - ^(?:(?:also|then|please),? )*(?:(?:can|could|would|will) (?:you|i)|(?:what|when|where|who|why|how|which)\b.*\?|i(?:'d| would)? (?:also )?(?:like|want|need))
    - ^(?:然后|接着|最后|再|也|还)*(?:帮|请|麻烦|给我|我还?[想要]|告诉|提醒|把|查|搜|找|看|[预]?订|发|取消|修?改|设|创建|删|打开|关|翻译|总结|算|推荐|安排|申请|退|写|叫|问)
  # It opens on a noun that could be a command's verb: "order 12 is late".
  statement:
    - ^(?:book|call|change|check|draft|email|list|order|refund|return|schedule|text|transfer|update) (?:\S+ ){0,2}(?:is|was|are|were|has|had|came|arrived)\b
  # What may stand between two requests in one sentence. The request after it starts where the match ends.
  joiner:
    - '(?:[,;] +(?:(?:and|also|plus),? +)*| (?:and|plus),? +(?:also,? +)?)'
    - '[，；]\s*(?:(?:另外|此外|顺便|并且?|同时|以及)，?|还有，)*'
  leading_joiner:
    - ^(?:(?:(?:oh|and|also|plus|by the way|btw|additionally|one more thing)[,:]? +)|(?:另外|此外|顺便|同时)[，,]?|(?:还有|对了)[，,])+
  condition:
    - \b(?:if|unless|otherwise|in that case|whether|either|or else)\b
    - 如果|要是|假如|除非|否则|不然|的话|或者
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
