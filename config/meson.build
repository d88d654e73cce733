config_needs = [base, yaml]
config_sources = files(
  'api_keys.c',
  'client_options.c',
  'command_line.c',
  'dotted_key.c',
  'environment.c',
  'flags.c',
  'help.c',
  'hosts.c',
  'key_headings.c',
  'key_line.c',
  'lora.c',
  'object_keys.c',
  'option.c',
  'overrides.c',
  'pooling.c',
  'problems.c',
  'saved_text.c',
  'serve_options.c',
  'setting_name.c',
  'settings.c',
  'speculative.c',
  'spelling.c',
  'value.c',
  'vllm/flags.c',
  'vllm/kernels.c',
  'vllm/media.c',
  'vllm/memory.c',
  'vllm/model.c',
  'vllm/parallel.c',
  'vllm/replies.c',
  'vllm/scheduling.c',
  'vllm/server.c',
  'vllm/speculation.c',
  'yaml_file.c',
)

config_library = static_library('config', config_sources, dependencies: config_needs)
config = declare_dependency(link_with: config_library, dependencies: config_needs)

reference = executable('reference', 'reference.c', dependencies: config)
references = {
  'man': ['bulkhead.1', get_option('mandir') / 'man1'],
  'bash': ['bulkhead', get_option('datadir') / 'bash-completion/completions'],
  'zsh': ['_bulkhead', get_option('datadir') / 'zsh/vendor-completions'],
}
foreach format, place : references
  custom_target(
    format + '_reference',
    output: place[0],
    command: [reference, format, '@OUTPUT@'],
    install: true,
    install_dir: place[1],
  )
endforeach
run_target(
  'update-docs',
  command: [reference, 'markdown', meson.project_source_root() / 'docs/options.md'],
)

# Not in /etc, where a second `meson install` would overwrite an edited one. The package copies it.
install_data('bulkhead.yaml', install_dir: get_option('datadir') / 'doc/bulkhead/examples')
