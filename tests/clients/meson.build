check_programs += {'meter': {'sources': files('test_meter.c'), 'needs': clients}}
