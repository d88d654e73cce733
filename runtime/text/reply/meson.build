runtime_sources += files(
  'call_reader.c',
  'json_scanner.c',
  'reply_grammar.c',
  'reply_parser.c',
  'reply_rules.c',
)
