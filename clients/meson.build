page = files(
  'web/api.js',
  'web/icon.svg',
  'web/index.html',
  'web/main.js',
  'web/plots.js',
  'web/style.css',
  'web/turn.js',
)
page_table = custom_target(
  input: page,
  output: 'web_files.c',
  command: [find_program('python3'), files('web/embed.py'), '@OUTPUT@', '@INPUT@'],
)

install_subdir('examples', install_dir: get_option('datadir') / 'doc/bulkhead')

clients_needs = [config, libcurl, dependency('libedit')]
clients_sources = files(
  'api/client.c',
  'api/event_stream.c',
  'api/poller.c',
  'api/reply.c',
  'bench/bench.c',
  'bench/drafts.c',
  'bench/meter.c',
  'bench/mix.c',
  'bench/output.c',
  'bench/plot.c',
  'bench/point.c',
  'bench/record.c',
  'bench/report.c',
  'bench/sweep.c',
  'bench/table/column.c',
  'bench/table/rows.c',
  'bench/table/table.c',
  'bench/target.c',
  'bench/traffic.c',
  'bench/transcript.c',
  'bench/verify.c',
  'chat/chat.c',
  'chat/conversation.c',
  'chat/prompt.c',
  'terminal.c',
  'web.c',
)

clients_library = static_library(
  'clients',
  clients_sources,
  page_table,
  dependencies: clients_needs,
)
clients = declare_dependency(link_with: clients_library, dependencies: clients_needs)
