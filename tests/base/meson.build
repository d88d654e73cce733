check_programs += {'allowance': {'sources': files('test_allowance.c'), 'needs': base}}
check_programs += {'base': {'sources': files('test_base.c'), 'needs': base}}
check_programs += {'host': {'sources': files('test_host.c'), 'needs': base}}
check_programs += {'rope': {'sources': files('test_rope.c'), 'needs': base}}
