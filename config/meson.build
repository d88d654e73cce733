config_needs = [base, yaml]
config_sources = files(
  'api_keys.c',
  'client_options.c',
  'command_line.c',
  'environment.c',
  'flags.c',
  'help.c',
  'option.c',
  'saved_text.c',
  'serve_options.c',
  'settings.c',
  'spelling.c',
  'value.c',
  'vllm_flags.c',
  'yaml_file.c',
)

config_library = static_library('config', config_sources, dependencies: config_needs)
config = declare_dependency(link_with: config_library, dependencies: config_needs)
