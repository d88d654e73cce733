clients_needs = [config, libcurl]
clients_sources = files()

clients_library = static_library('clients', clients_sources, dependencies: clients_needs)
clients = declare_dependency(link_with: clients_library, dependencies: clients_needs)
