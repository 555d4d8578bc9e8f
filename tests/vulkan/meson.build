if is_variable('vulkan_plugin')
  # It counts submissions over several instances, so the loader must not unload it.
  shared_module('pretend-layer', 'layer.c',
    name_prefix: '',
    name_suffix: 'so',
    c_args: '-fno-strict-aliasing',
    link_args: '-Wl,-z,nodelete',
    include_directories: [core_include, root_include],
    gnu_symbol_visibility: 'hidden')
  configure_file(input: 'pretend.json', output: 'pretend.json', copy: true)
endif
