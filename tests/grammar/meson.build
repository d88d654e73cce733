check_programs += {'grammar': {'sources': files('test_grammar.c'), 'needs': [runtime, threads]}}
executable('grammar_driver', 'driver.c', dependencies: [runtime, driver_main])
executable('bench_grammar', 'bench_grammar.c', dependencies: runtime, build_by_default: false)
