if get_option('cpu').allowed()
  shared_module('pretend-gpu', 'pretend_gpu.c',
    name_prefix: '',
    name_suffix: 'so',
    c_args: '-DCPU_PLUGIN="@0@"'.format(cpu_plugin.full_path()),
    include_directories: [core_include, root_include],
    dependencies: cc.find_library('dl', required: false),
    gnu_symbol_visibility: 'hidden')
endif
