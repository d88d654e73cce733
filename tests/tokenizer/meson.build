check_programs += {'tokenizer': {'sources': files('test_tokenizer.c'), 'needs': [runtime, threads]}}
executable('tokenizer_driver', 'driver.c', dependencies: [runtime, driver_main])
executable('bench_tokenizer', 'bench_tokenizer.c', dependencies: runtime)
