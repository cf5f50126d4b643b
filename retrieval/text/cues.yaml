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
  # It is about the user, so their memories are likely to matter.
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
    - 不要|不能|不可以|务必|必须|一定要|只能|不超过|(?:^|[，,；、请也就可])别[^的人墅处]
  # Worded like a rule, but not one.
  not_a_rule:
    - >-
      \b(?:never ?mind|don'?t (?:worry|know|think|care|mind|forget to|bother)|(?:i|we)(?: have|'ve)? never \w+ed|must (?:be (?:a|the)|have been))\b
    - 不要紧|别客气|别忘了|别担心
  todo:
    - \b(?:to-?do|action item|next steps?|remind me to|remember to|don'?t forget to|(?:still|also) (?:need|needs|have|has) to|yet to|follow up)\b
    - \b(?:i'll|i will|we'll|we will|need to|have to|should)\b.*\b(?:later|tomorrow|afterwards|next (?:week|month)|by (?:\w+day|the end|tonight))\b
    - 待办|还(?:需要|得|没有?)[^吗]|还要|记得[^吗]|别忘了|提醒我|下一步|稍后|回头|(?:明天|下周|之后|晚点)(?:要|再|需要|得)
  done:
    - \b(?:done|finished|completed?|fixed|resolved|sent|merged|shipped|deployed|booked|paid|submitted|cancell?ed|no longer needed)\b
    - \b(?:i|we|has|have)(?:'ve| have| been| just| now| already)* \w+ed\b
    - 已经?|完成|搞定|(?:好|完|掉)了|不用了
  not_done:
    - \b(?:not|never|will|once|when|until|if|should|must)\b|n't|'ll\b
    - 还没|没有|尚未|未能|如果|等到|将
  decision:
    - \b(?:decided?|decision|agreed?|settled on|let'?s (?:go|use|do|take|keep|stick)|go(?:ing)? with|(?:i|we)(?:'ll| will) (?:use|take|go|keep|stick)|cho(?:se|ose)|opt(?:ed)? for|switch(?:ed|ing)? to|i prefer|proceed with|approved)\b
    - 决定|确定|敲定|同意|就(?:用|选|定|按|去|要|住|它|他|这)|选择|采用|改(?:成|为|用)
  conclusion:
    - \b(?:turns out|root cause|caused by|because|the (?:problem|issue|bug|reason|answer|result|total) (?:is|was)|found|confirmed|therefore|in summary|successfully|has been|have been|is now|are now|unfortunately)\b
    - 原因|结论|因为|因此|所以|结果|发现|总之|已经|成功|确认
  pleasantry:
    - \b(?:anything else|let me know|feel free|you'?re welcome|have a (?:good|great|nice|wonderful)|thank(?:s| you)|happy to help|sorry|apologi[sz]e)\b
    - 不客气|不用谢|谢谢|感谢|祝您|祝你|还有什么|抱歉
  # A line of a log that must survive shortening.
  error_line:
    - error|exception|fatal|panic|traceback|\bfail|denied|refused|timed? ?out|segfault|assert|错误|失败|异常|超时
  # Names that a value is stated under: "my order id is …", "端口是…".
  key_noun:
    - \b(?:id|number|no|code|name|e-?mail|phone|address|date|deadline|budget|port|version|branch|path|url|host|region|account|reference|limit|amount|total|price|size|language|time ?zone|editor|database)$
    - (?:号|号码|编码|单号|姓名|名字|邮箱|预算|端口|版本|分支|路径|日期|期限|密码|账户|金额|我的\p{Han}{1,4})$
  # The end of a Chinese name of a place, a business or a body.
  name_ending:
    - (?:[店馆园院厦场宫寺庙塔城街巷村庄楼阁居轩斋府苑山湖海河岛桥站厅吧坊堂殿门陵峡谷湾区省市县镇校部局社所]|银行|酒家|人家|中心|公司|集团|大学|胡同|公寓|客栈|世界|基地|遗址|项目|系统|平台)$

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
    second third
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
  # Everyday Chinese words. A name is what lies between them.
  everyday: >-
    的 了 是 在 有 我 你 您 他 她 它 们 这 那 吗 呢 吧 啊 呀 哦 嗯 恩 啦 呗 嘛 么 就 都 也 还 又 很 挺 太 再 被 把 给 对 从 到 为 和 与 或
    该 祝 出 关于 去 来 找 要 想 能 会 可 帮 请 让 看 查 问 说 吃 住 玩 用 个 家 些 下 不 没 好 行 哪 啥 谁 等 但 而 且 比较 非常 特别 真的 确实
    我们 你们 他们 咱们 这个 那个 这家 那家 这里 那里 这些 那些 这儿 那儿 这样 那么 这么 他家 它家 一个 一家 一下 一些 几个 几家 其他 其它 别的
    什么 怎么 怎么样 如何 哪个 哪些 哪里 哪儿 哪家 多少 多久 多长 是否 可以 能够 需要 想要 希望 打算 准备 喜欢 觉得 知道 听说 告诉 看看 问问
    推荐 建议 介绍 选择 考虑 提供 符合 满足 要求 条件 帮忙 麻烦 请问 谢谢 感谢 你好 您好 好的 不错 没有 还有 就是 都是 也是 还是 只有 但是 不过
    然后 另外 或者 以及 而且 因为 所以 如果 最好 最后 现在 今天 时候 时间 之后 之前 以后 左右 大概 附近 周边 周围 旁边 里面 地方 位于 地址 电话
    价格 问题 客气 抱歉 不好意思 当然 应该 已经 一定 顺便 查询 找到 找个 找家 入住 游玩 吃饭 用餐 出发 前往 打车 预订 预定 朋友 家人 叫 叫做
  # Capitalised, but not names.
  not_names: >-
    i i'm i'd i'll i've ok okay yes no yeah yep nope sure hi hello hey thanks thank please sorry great good fine perfect
    cool nice well now let let's here there today tomorrow am pm the a an
