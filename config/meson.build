config_needs = [base, yaml]
config_sources = files()

config_library = static_library('config', config_sources, dependencies: config_needs)
config = declare_dependency(link_with: config_library, dependencies: config_needs)
