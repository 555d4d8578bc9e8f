if get_option('cpu').allowed()
  subdir('faulty')
  unit_tests += {
    'cpu-elementwise': files('harness.c', 'test_elementwise.c'),
    'cpu-attention': files('harness.c', 'test_attention.c'),
    'cpu-matrix': files('harness.c', 'test_matrix.c'),
    'cpu-system': files('harness.c', 'test_system.c') + cpu_system_sources,
  }
endif
