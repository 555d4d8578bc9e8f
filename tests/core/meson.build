foreach name, arguments : {
  'near': ['-DTOY_REMOTE=0'],
  'far': ['-DTOY_REMOTE=1'],
  'twin': ['-DTOY_REMOTE=1'],
  'other-abi': ['-DTOY_REMOTE=1', '-Dhone_plugin_entry_1=hone_plugin_entry_2'],
}
  plugins += shared_module(name, 'toy.c',
    name_prefix: '',
    name_suffix: 'so',
    c_args: arguments,
    include_directories: [core_include, root_include],
    dependencies: math_dep,
    gnu_symbol_visibility: 'hidden')
endforeach

unit_tests += {'core-devices': files('devices.c'), 'core-plans': files('plans.c')}
