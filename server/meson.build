server_needs = [runtime, clients, libuv, microhttpd]
server_sources = files()

server_library = static_library('server', server_sources, dependencies: server_needs)
server = declare_dependency(link_with: server_library, dependencies: server_needs)
