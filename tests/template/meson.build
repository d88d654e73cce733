executable('template_driver', 'driver.c', dependencies: [runtime, driver_main])
executable('bench_chat', 'bench_chat.c', dependencies: runtime, build_by_default: false)
