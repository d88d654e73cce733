runtime_needs = [parallel, config, libcurl, oniguruma, utf8proc, xxhash]
runtime_sources = files()
subdir('text/tokenizer')
subdir('text/template')
subdir('text/grammar')
subdir('text/reply')
subdir('hub')
subdir('model')
subdir('ranks')
subdir('engine')

runtime_library = static_library('runtime', runtime_sources, dependencies: runtime_needs)
runtime = declare_dependency(link_with: runtime_library, dependencies: runtime_needs)
