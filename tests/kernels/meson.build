check_programs += {
  'kernels': {
    'sources': files(
      'check_attention.c',
      'check_draws.c',
      'check_model.c',
      'check_pages.c',
      'check_products.c',
      'check_residual.c',
      'check_sampling.c',
      'compare.c',
      'reference.c',
      'rig.c',
      'row_check.c',
      'sampler.c',
      'test_kernels.c',
      'weights.c',
    ),
    'needs': kernels,
  },
}
