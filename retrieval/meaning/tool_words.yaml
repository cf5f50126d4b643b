# The verbs that a tool's own name may open with, or hold.
reads: >-
  browse calculate cat check count describe fetch find get glob grep inspect list look lookup ls preview query
  read retrieve search show think view
# These say that it changes what it is given. One that is in neither list may do anything.
changes: >-
  add append apply cancel commit copy create delete deploy edit insert merge mkdir modify move overwrite patch publish
  remove rename replace rm save send set submit touch update upload write
# One of these may come before a reading verb: "web_search".
places: code codebase doc docs file kb knowledge memory web
# After a reading verb, these make it do something else, or something more: "check_in", "get_or_create".
particles: in off out
joiners: and or then
