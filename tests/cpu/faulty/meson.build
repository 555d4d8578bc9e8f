shared_module('hone-faulty', 'plugin.c',
  name_prefix: '',
  name_suffix: 'so',
  include_directories: core_include,
  dependencies: math_dep)
