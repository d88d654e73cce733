runtime_sources += files(
  'reading/call_reader.c',
  'reading/json_scanner.c',
  'reply_grammar.c',
  'reply_parser.c',
  'reply_rules.c',
)
