plugins += shared_module('hone-mpi', 'plugin.c',
  name_prefix: '',
  name_suffix: 'so',
  include_directories: [core_include, root_include],
  dependencies: [mpi_dep, threads_dep],
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: plugin_install_dir)
