check_programs += {
  'link': {'sources': files('test_link.c'), 'needs': parallel},
  'group': {'sources': files('test_group.c'), 'needs': parallel},
  'shared_collective': {'sources': files('test_shared_collective.c'), 'needs': parallel},
  'step_codec': {'sources': files('test_step_codec.c'), 'needs': runtime},
  'placement': {'sources': files('test_placement.c'), 'needs': runtime},
  'pool_plan': {'sources': files('test_pool_plan.c'), 'needs': runtime},
}
